// What charts share: scales, ticks, labels and a frame that follows its container's width.
import { html, rebuild, refill, svg } from "./dom.js";

export function scale(from, to, start, end) {
  return (value) => start + ((value - from) / (to - from || 1)) * (end - start);
}

/** About `count` round values from `low` to `high`, at least `finest` apart. */
export function ticks(low, high, count, finest = 0) {
  const rough = Math.max((high - low) / count, finest) || 1;
  const power = 10 ** Math.floor(Math.log10(rough));
  const gap = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const first = Math.ceil(low / gap);
  return Array.from({ length: Math.floor(high / gap) - first + 1 }, (_, i) => (first + i) * gap);
}

export function short(value) {
  const size = Math.abs(value);
  if (size >= 1e6 || (size > 0 && size < 1e-3)) return Number(value.toPrecision(2)).toExponential();
  return value.toLocaleString("en", { maximumSignificantDigits: 4 });
}

export function label(x, y, anchor, text, kind = "") {
  return svg("text", { x, y, "text-anchor": anchor, class: kind }, text);
}

export function gridLine(x1, y1, x2, y2) {
  return svg("line", { x1, y1, x2, y2, class: "mslab-grid" });
}

export function powerOfTen(power) {
  return `10${[...String(power)].map((sign) => "⁻⁰¹²³⁴⁵⁶⁷⁸⁹"["-0123456789".indexOf(sign)]).join("")}`;
}

export function pixelsOf(text) {
  return [...text].reduce((sum, letter) => sum + (letter >= "\u2e80" ? 12 : 7), 0); // Chinese is wider
}

/** The start of a name, as far as it fits. */
export function fitted(name, room) {
  const letters = [...name];
  while (letters.length > 1 && pixelsOf(letters.join("")) > Math.max(room, 14)) letters.pop();
  return letters.join("");
}

/** The end of a name, if it is too long to show. */
export function clipped(name, most = 18) {
  return name.length > most ? `…${name.slice(1 - most)}` : name;
}

/** The classes that give the run with this number its colour and its dashes. */
export function runClass(number) {
  return `mslab-run-${number % 4}${number % 8 > 3 ? " mslab-dashed" : ""}`;
}

export function runSwatch(number) {
  return svg("svg", { width: 22, height: 8, class: runClass(number) }, svg("path", { d: "M2,4h18", class: "mslab-smooth" }));
}

export function runKey(node, lines) {
  const facts = lines.map(({ run, name }) => [run, name]);
  rebuild(node, facts, () => facts.map(([run, name]) => html("span", {}, runSwatch(run), name)));
}

/** What a chart paints while it has no data. */
export function nothingYet({ empty = "" }, width) {
  return { height: 250, shapes: [label(width / 2, 110, "middle", empty)] };
}

/**
 * A titled chart. `paint(data, width)` gives its height in pixels, its SVG shapes and perhaps
 * `tip(x, y)`, which gives the text for the point under the pointer. `data` may have a new `caption`,
 * and lines for its `key`.
 */
export function chart(title, caption, paint) {
  const picture = svg("svg", { role: "img", "aria-label": title });
  const tooltip = html("div", { class: "mslab-tip", hidden: "" });
  const heading = html("div", { class: "mslab-chart-head" }, html("strong", {}, title));
  const [key, words] = [html("div", { class: "mslab-key" }), html("figcaption", {}, caption)];
  const node = html("figure", { class: "mslab-chart" }, heading, key, html("div", { class: "mslab-plot" }, picture, tooltip), words);
  let [shown, tip, pointer] = [null, null, null];
  function hover() {
    const text = pointer && tip?.(...pointer);
    tooltip.hidden = !text;
    if (!text) return;
    tooltip.textContent = text;
    const [x, y] = pointer;
    const left = x > node.clientWidth / 2 ? x - tooltip.offsetWidth - 12 : x + 12;
    tooltip.style.cssText = `left: ${Math.max(left, 0)}px; top: ${y + 12}px`;
  }
  function draw(data) {
    shown = data;
    const painted = paint(data, node.clientWidth || 400);
    tip = painted.tip;
    picture.setAttribute("height", painted.height);
    refill(picture, painted.shapes);
    rebuild(words, data.caption ?? caption);
    runKey(key, data.key ?? []);
    hover();
  }
  picture.onpointermove = picture.onpointerleave = (event) => {
    const { left, top } = picture.getBoundingClientRect();
    pointer = event.type === "pointermove" ? [event.clientX - left, event.clientY - top] : null;
    hover();
  };
  new ResizeObserver(() => requestAnimationFrame(() => shown && draw(shown))).observe(node); // it goes with its node
  return { node, heading, draw };
}
