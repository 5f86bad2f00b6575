// What an evaluation showed: a chart of all of it, some samples and the worst mistakes.
import { html, refill, svg } from "../common/dom.js";
import { chart, clipped, fitted, gridLine, label, nothingYet, pixelsOf, scale, short, ticks } from "../common/axes.js";
import { tr } from "../common/translation.js";

function sideLabel(y, text) {
  const side = label(0, 0, "middle", text);
  side.setAttribute("transform", `translate(12 ${y}) rotate(-90)`);
  return side;
}

function paintConfusion(data, width) {
  if (!data.confusion) return nothingYet(data, width);
  const { classes, confusion } = data;
  const left = Math.max(...classes.map((name) => pixelsOf(clipped(name, 10)))) + 28;
  const [top, wide, high] = [22, Math.min((width - left) / classes.length, 90), Math.max(192 / classes.length, 15)];
  const [right, bottom] = [left + wide * classes.length, top + high * classes.length];
  const shapes = [sideLabel((top + bottom) / 2, tr("true class")), label((left + right) / 2, bottom + 32, "middle", tr("predicted class")), label(right, 12, "end", data.summary)];
  confusion.forEach((row, i) => {
    shapes.push(
      label(left - 6, top + (i + 0.5) * high + 4, "end", clipped(classes[i], 10)),
      label(left + (i + 0.5) * wide, bottom + 16, "middle", fitted(classes[i], wide)),
    );
    const total = row.reduce((sum, count) => sum + count);
    row.forEach((count, j) => {
      const [x, y] = [left + j * wide, top + i * high];
      const fill = !count ? "#808080" : `var(--mslab-${i === j ? "blue" : "orange"})`;
      const opacity = 0.07 + (count && 0.05 + 0.35 * Math.sqrt(count / total));
      shapes.push(svg("rect", { x, y, width: wide - 1, height: high - 1, style: `fill: ${fill}`, opacity }));
      if (count && String(count).length * 7 < wide + 2) shapes.push(label(x + wide / 2, y + high / 2 + 4, "middle", String(count), "mslab-name"));
    });
  });
  function tip(x, y) {
    const [i, j] = [Math.floor((y - top) / high), Math.floor((x - left) / wide)];
    return confusion[i]?.[j] === undefined ? "" : tr("true {label}, predicted {predicted}: {count}", { label: classes[i], predicted: classes[j], count: confusion[i][j] });
  }
  return { height: bottom + 36, shapes, tip };
}

function paintScatter(data, width) {
  if (!data.range) return nothingYet(data, width);
  const [left, right, top, bottom] = [64, width - 16, 22, 214];
  const [x, y] = [scale(...data.range, left, right), scale(...data.range, bottom, top)];
  const shapes = [sideLabel((top + bottom) / 2, tr("predicted")), label((left + right) / 2, bottom + 32, "middle", tr("true")), label(right, 12, "end", data.summary)];
  for (const at of ticks(...data.range, 6)) {
    shapes.push(gridLine(left, y(at), right, y(at)), label(left - 6, y(at) + 4, "end", short(at)), label(x(at), bottom + 16, "middle", short(at)));
  }
  shapes.push(svg("line", { x1: left, y1: bottom, x2: right, y2: top, class: "mslab-mark" }));
  shapes.push(data.true.map((value, i) => svg("circle", { cx: x(value), cy: y(data.predicted[i]), r: 2.5, opacity: 0.55, class: "mslab-dot" })));
  return { height: 250, shapes };
}

export const confusionChart = (title, caption) => chart(title, caption, paintConfusion);
export const scatterChart = (title, caption) => chart(title, caption, paintScatter);

function samplePicture({ shape: [height, width, channels], pixels }) {
  const image = new ImageData(width, height);
  image.data.forEach((_, i) => (image.data[i] = i % 4 === 3 ? 255 : pixels[(i >> 2) * channels + ((i % 4) % channels)]));
  const canvas = html("canvas", { width, height });
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

/** A class is `right` or not, and so `sure`. A number is neither. */
function sampleCard({ predicted, label, sure, right, ...input }) {
  const facts = { predicted, sure, label };
  return html(
    "div",
    { class: "mslab-sample", title: sure ? tr("predicted {predicted} ({sure} sure), true {label}", facts) : tr("predicted {predicted}, true {label}", facts) },
    input.pixels ? samplePicture(input) : html("small", { class: "mslab-features" }, input.text),
    html("div", { class: right === false ? "mslab-wrong" : "" }, sure && (right ? "✓ " : "✗ "), predicted),
    html("small", {}, sure),
    html("small", {}, !right && tr("is {label}", { label })),
  );
}

const TOKEN_ROWS = { input: tr("input"), true: tr("true"), predicted: tr("predicted") };

function sequenceCard({ rows, wrong }) {
  const cell = (name) => (token, i) => html("td", { class: name === "predicted" && wrong[i] ? "mslab-wrong" : "" }, token);
  const lines = Object.entries(rows).map(([name, tokens]) => html("tr", {}, html("th", {}, TOKEN_ROWS[name]), tokens.map(cell(name))));
  return html("div", { class: "mslab-sequence" }, html("table", {}, lines));
}

// For each kind of chart: the title of the first shelf, and the caption.
const GALLERY_WORDS = {
  confusion: [tr("Some predictions, and how sure"), tr("With a good model, the worst mistakes are hard for you too.")],
  positions: [tr("Some predictions"), tr("Wrong tokens are underlined. Padding is left out.")],
  scatter: [tr("Some predictions"), tr("Under each input are the prediction and the true value.")],
};

export function sampleGallery() {
  const node = html("div", { class: "mslab-chart" });
  let shown;
  function shelf(title, samples) {
    const cards = samples[0]?.rows ? samples.map(sequenceCard) : html("div", { class: "mslab-samples" }, samples.length ? samples.map(sampleCard) : tr("None."));
    return [html("div", { class: "mslab-chart-head" }, html("strong", {}, title)), cards];
  }
  function draw(data) {
    if (data === shown) return;
    shown = data;
    if (!data.samples?.length) return node.replaceChildren();
    const [title, caption] = GALLERY_WORDS[data.chart];
    refill(node, shelf(title, data.samples), shelf(tr("The worst mistakes"), data.mistakes), html("figcaption", {}, caption));
  }
  return { node, draw };
}
