// A tensor as a card: its shape and range, and a picture. Blue is positive, orange negative.
import { html, prose } from "../common/dom.js";
import { FALLBACK_FONTS, tr } from "../common/translation.js";

export function figure(x, digits = 3) {
  if (!Number.isFinite(x)) return Number.isNaN(x) ? "NaN" : x > 0 ? "inf" : "−inf";
  const size = Math.abs(x);
  const plain = size === 0 || (size >= 1e-3 && size < 1e6);
  const rounded = size >= 10 ** digits ? Math.round(x) : Number(x.toPrecision(digits));
  return (plain ? String(rounded) : x.toExponential(digits - 2)).replaceAll("-", "−");
}

function typed(Kind, view) {
  const bytes = ArrayBuffer.isView(view) ? view : new DataView(view);
  return new Kind(bytes.buffer.slice(bytes.byteOffset, bytes.byteOffset + bytes.byteLength));
}

function subscript(flat, shape) {
  const index = [];
  for (const size of [...shape].reverse()) {
    index.unshift(flat % size);
    flat = Math.floor(flat / size);
  }
  return `[${index.join(", ")}]`;
}

function toneOf(x) {
  return !Number.isFinite(x) ? "broken" : x < 0 ? "orange" : "blue";
}

function strengthOf(x, scale) {
  return Number.isFinite(x) ? (Math.abs(x) / (scale || 1)) ** 0.8 : 1;
}

const LABEL = 12; // the pixels that a token needs across its line
const MOST_LABELS = 48; // with more tokens than this, only the pointer names them
const FONT = `11px sans-serif, ${FALLBACK_FONTS}`;

/** The tokens that fit beside a picture's rows and above its columns, and the room that they take. */
function margins(picture, width) {
  const pen = new OffscreenCanvas(1, 1).getContext("2d");
  pen.font = FONT;
  const fitting = (names, most) => (picture.size[0] === 1 && names?.length <= most ? names : []);
  const longest = (names) => Math.min(64, Math.max(-4, ...names.map((name) => pen.measureText(name).width))) + 4;
  const rowNames = fitting(picture.rows, MOST_LABELS);
  const left = longest(rowNames);
  const columnNames = fitting(picture.columns, (width - left - 8) / LABEL);
  const upright = longest(columnNames) <= LABEL + 4; // single characters, such as Chinese ones
  return { rowNames, columnNames, left, upright, top: upright && columnNames.length ? LABEL + 3 : longest(columnNames) };
}

function writeTokens(pen, { rowNames, columnNames, upright }, [x, y, w, h]) {
  pen.save();
  Object.assign(pen, { font: FONT, textBaseline: "middle", textAlign: "right" });
  rowNames.forEach((name, i) => pen.fillText(name, x - 3, y + (i + 0.5) * h, 64));
  pen.textAlign = upright ? "center" : "left";
  if (!upright) pen.rotate(-Math.PI / 2);
  columnNames.forEach((name, i) => {
    const middle = x + (i + 0.5) * w;
    pen.fillText(name, ...(upright ? [middle, y - 7] : [3 - y, middle]), 64);
  });
  pen.restore();
}

function litClass(picture, i) {
  if (!picture.lit || (picture.lit.length > 1 && !picture.lit.includes(0))) return "";
  return picture.lit[i] ? "mslab-lit" : "mslab-unlit";
}

function numberTables(picture) {
  const [tiles, rows, columns] = picture.size;
  function cell(i) {
    const x = picture.values[i];
    const tint = `color-mix(in srgb, var(--mslab-${picture.hidden?.[i] ? "faint" : toneOf(x)}) ${Math.round(30 * strengthOf(x, picture.scale))}%, transparent)`;
    const text = picture.whole ? String(x) : figure(x, picture.values.length === 1 ? 5 : columns > 4 ? 2 : 3);
    return picture.where[i] >= 0 && html("td", { "data-i": i, class: litClass(picture, i), style: `background: ${tint}` }, text);
  }
  const nth = (n, count, make) => Array.from({ length: count }, (_, i) => make(n * count + i)); // the parts of whole n
  const row = (n) => html("tr", {}, picture.rows && html("th", {}, picture.rows[n % rows]), nth(n, columns, cell));
  const heads = () => html("tr", {}, picture.rows && html("th"), picture.columns.map((name) => html("th", {}, name)));
  const table = (n) => html("table", { class: "mslab-numbers" }, picture.columns && heads(), nth(n, rows, row));
  return html("div", { class: picture.values.length === 1 ? "mslab-scalar" : "" }, nth(0, tiles, table));
}

function scoreBars(picture) {
  const finite = [...picture.values].filter(Number.isFinite);
  const zero = finite.some((x) => x < 0) ? 50 : 0;
  const best = picture.gradient ? null : Math.max(...finite);
  const rows = [...picture.values].map((x, i) => {
    const length = (100 - zero) * (Number.isFinite(x) ? Math.abs(x) / (picture.scale || 1) : 1);
    const where = `left: ${x < 0 ? zero - length : zero}%; width: ${length}%`;
    const bar = html("i", { style: `${where}; background: var(--mslab-${toneOf(x)})` });
    return html(
      "div",
      { "data-i": i, class: `${litClass(picture, i)} ${x === best ? "mslab-best" : ""}` },
      html("span", { class: "mslab-class" }, picture.labels[i]),
      html("span", { class: "mslab-track" }, bar),
      html("span", {}, figure(x)),
      html("span", { class: "mslab-right" }, i === picture.right ? tr("◂ label") : ""),
    );
  });
  return html("div", { class: "mslab-bars" }, ...rows);
}

/** The largest cells with which all tiles fit into `width` by `height`. */
function tiling(picture, width, height) {
  const [tiles, rows, columns] = picture.size;
  if (picture.kind === "heat" || (tiles === 1 && (picture.rows || picture.columns))) {
    const tokens = margins(picture, width);
    const left = Math.max(tokens.left, picture.row === null ? 0 : 8);
    const w = Math.min(20, (width - Math.max(left, 8)) / columns);
    const least = tokens.rowNames.length || rows === 1 ? LABEL : 0;
    const h = Math.max(least, Math.min(20, Math.max(w, 5), height / rows));
    return { across: 1, w, h, left, gap: 0, label: tokens.top, tokens };
  }
  const gap = tiles > 20 ? 2 : 5;
  const label = picture.tiles.length && tiles <= 20 ? 13 : 0;
  let best = { w: 0 };
  for (let across = picture.across ?? 1; across <= (picture.across ?? tiles); across++) {
    const down = Math.ceil(tiles / across);
    const wide = ((width + gap) / across - gap) / columns;
    const w = Math.min(wide, ((height + gap) / down - gap - label) / rows, rows < 8 ? 13 : 24);
    if (w >= best.w) best = { across, w, h: w, left: 0, gap, label };
  }
  return best;
}

function heatCanvas(picture, width, height, colours) {
  const [tiles, rows, columns] = picture.size;
  const { across, w, h, left, gap, label, tokens } = tiling(picture, width, height);
  const [stepX, stepY] = [columns * w + gap, rows * h + gap + label];
  const corner = (t) => [1 + left + (t % across) * stepX, 1 + label + Math.floor(t / across) * stepY];
  const size = [left + across * stepX - gap + 2, Math.ceil(tiles / across) * stepY - gap + 2];
  const canvas = html("canvas", { style: `width: ${size[0]}px; height: ${size[1]}px` });
  const density = devicePixelRatio;
  [canvas.width, canvas.height] = size.map((length) => Math.ceil(length * density));
  const pen = canvas.getContext("2d");
  pen.scale(density, density);
  const sheet = new OffscreenCanvas(columns, rows);
  const pixels = new ImageData(columns, rows);
  const bytes = pixels.data;
  for (let tile = 0; tile < tiles; tile++) {
    const [x, y] = corner(tile);
    const first = tile * rows * columns;
    for (let i = 0; i < rows * columns; i++) {
      const value = picture.values[first + i];
      const fade = picture.lit && !picture.lit[first + i] ? 0.55 : 1;
      const hidden = picture.hidden?.[first + i];
      const colour = hidden ? [128, 128, 128] : colours[toneOf(value)];
      for (let part = 0; part < 3; part++) bytes[4 * i + part] = colour[part];
      bytes[4 * i + 3] = 255 * fade * (hidden ? 0.45 : strengthOf(value, picture.scale));
    }
    sheet.getContext("2d").putImageData(pixels, 0, 0);
    pen.fillStyle = "rgba(128, 128, 128, 0.1)";
    pen.fillRect(x, y, columns * w, rows * h);
    pen.imageSmoothingEnabled = Math.min(w, h) * density < 1;
    pen.drawImage(sheet, x, y, columns * w, rows * h);
    pen.fillStyle = colours.faint;
    pen.font = `10px sans-serif, ${FALLBACK_FONTS}`;
    if (tokens) writeTokens(pen, tokens, [x, y, w, h]);
    else if (label) pen.fillText(picture.tiles[tile], x, y - 3);
    if (picture.row !== null) pen.fillText("▸", 0, y + (picture.row + 0.5) * h + 3.5);
    if (picture.lit) outlineLit(pen, picture.lit.subarray(first), [rows, columns], [x, y, w, h]);
  }
  const only = picture.lit?.indexOf(1) ?? -1;
  if (only >= 0 && only === picture.lit.lastIndexOf(1) && Math.min(w, h) < 8) {
    const [x, y] = corner(Math.floor(only / (rows * columns))); // one small cell needs a ring
    const centre = [x + ((only % columns) + 0.5) * w, y + ((Math.floor(only / columns) % rows) + 0.5) * h];
    pen.moveTo(centre[0] + 9, centre[1]);
    pen.arc(...centre, 9, 0, 2 * Math.PI);
  }
  pen.strokeStyle = colours.text;
  pen.lineWidth = 1.25;
  pen.stroke();
  canvas.elementAt = (event) => {
    const box = canvas.getBoundingClientRect();
    const [x, y] = [event.clientX - box.left - 1 - left, event.clientY - box.top - 1 - label];
    const tile = Math.floor(y / stepY) * across + Math.floor(x / stepX);
    const [row, column] = [Math.floor((y % stepY) / h), Math.floor((x % stepX) / w)];
    const inside = x >= 0 && y >= 0 && x < across * stepX && tile < tiles && row < rows && column < columns;
    return inside ? (tile * rows + row) * columns + column : undefined;
  };
  return canvas;
}

/** Add to the pen's path each edge between a lit cell and one that is not. */
function outlineLit(pen, lit, [rows, columns], [x, y, w, h]) {
  const on = (r, c) => r >= 0 && c >= 0 && r < rows && c < columns && lit[r * columns + c] === 1;
  for (let r = 0; r <= rows; r++) {
    for (let c = 0; c <= columns; c++) {
      for (const [down, right] of [[0, 1], [1, 0]]) {
        if (on(r, c) === on(r - right, c - down)) continue;
        pen.moveTo(x + c * w, y + r * h);
        pen.lineTo(x + (c + right) * w, y + (r + down) * h);
      }
    }
  }
}

/** The theme's colours, as a canvas needs them. */
export function paletteOf(node) {
  const style = getComputedStyle(node);
  const read = (name, otherwise) => style.getPropertyValue(`--mslab-${name}`).trim() || otherwise;
  const bytes = (hex) => [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));
  return {
    blue: bytes(read("blue", "#0072b2")),
    orange: bytes(read("orange", "#b84f00")),
    broken: bytes(read("broken", "#d6199a")),
    text: read("text", "#222"),
    faint: read("faint", "#666"),
  };
}

/** Make the elements of a picture answer to the pointer, and to the arrow keys if they can be picked. */
function pointable(body, picture, describe, pick) {
  const elementAt = (event) => {
    const i = body.elementAt ? body.elementAt(event) : event.target.closest("[data-i]")?.dataset.i;
    return picture.where[i] >= 0 ? Number(i) : undefined;
  };
  body.addEventListener("pointermove", (event) => describe(elementAt(event)));
  body.addEventListener("pointerleave", () => describe(undefined));
  if (!pick) return;
  body.classList.add("mslab-pickable");
  body.tabIndex = 0;
  body.addEventListener("click", (event) => {
    if (elementAt(event) !== undefined) pick(picture.where[elementAt(event)], false);
  });
  body.addEventListener("keydown", (event) => {
    const columns = picture.size[2];
    const by = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns, Enter: 0 }[event.key];
    if (by === undefined || event.shiftKey || !(picture.lit || event.key === "Enter")) return;
    event.preventDefault();
    event.stopPropagation();
    const flat = picture.where[picture.lit ? picture.lit.indexOf(1) + by : 0];
    if (flat >= 0) pick(flat, true);
  });
}

/** `pick(flat index, by keyboard)` is called when an element is chosen, if the card is an output. */
export function tensorCard(card, buffers, { width, height, colours, pick }) {
  const shape = `(${card.shape.join(", ")}${card.shape.length === 1 ? "," : ""})`;
  const node = html(
    "figure",
    { class: "mslab-card" },
    html("div", { class: "mslab-card-title" }, card.plain ? card.title : prose(card.title)),
    card.dtype && html("div", { class: "mslab-shape" }, html("b", {}, shape), ` ${card.dtype}`),
    card.dtype && html("div", { class: "mslab-facts" }, card.facts, html("b", {}, card.faults)),
  );
  if (!card.picture) {
    node.append(html("figcaption", {}, card.missing));
    return node;
  }
  const picture = {
    ...card.picture,
    values: typed(Float64Array, buffers[card.picture.values]),
    where: typed(Int32Array, buffers[card.picture.where]),
    lit: card.picture.lit === null ? null : typed(Uint8Array, buffers[card.picture.lit]),
    hidden: card.picture.hidden === null ? null : typed(Uint8Array, buffers[card.picture.hidden]),
  };
  const draw = { numbers: numberTables, bars: scoreBars }[picture.kind] ?? heatCanvas;
  const body = draw(picture, width, height, colours);
  body.classList.add("mslab-picture");
  body.dataset.kind = picture.kind;
  body.setAttribute("aria-label", `${card.title}, ${picture.caption}`);
  const caption = html("figcaption", {}, picture.caption);
  const describe = (i) => {
    const [, rows, columns] = picture.size;
    const tokens = [picture.rows?.[Math.floor(i / columns) % rows], picture.columns?.[i % columns]].filter(Boolean);
    const element = () => `${tokens.join(" → ")} ${subscript(picture.where[i], card.shape)} = ${figure(picture.values[i], 5)}`.trim();
    caption.textContent = i === undefined ? picture.caption : element();
  };
  pointable(body, picture, describe, card.output === undefined ? null : pick);
  node.append(body, caption);
  return node;
}
