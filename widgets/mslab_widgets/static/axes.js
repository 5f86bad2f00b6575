// What charts share: scales, ticks, labels and a frame that follows its container's width.
import { html, svg } from "./dom.js";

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

/** A titled chart. `paint(data, width)` gives its height in pixels and its SVG shapes. */
export function chart(title, caption, paint) {
  const picture = svg("svg", { role: "img", "aria-label": title });
  const node = html(
    "figure",
    { class: "mslab-chart" },
    html("strong", {}, title),
    picture,
    html("figcaption", {}, caption),
  );
  let shown = null;
  function draw(data) {
    shown = data;
    const { height, shapes } = paint(data, node.clientWidth || 400);
    picture.setAttribute("height", height);
    picture.replaceChildren(...shapes);
  }
  const watcher = new ResizeObserver(() => requestAnimationFrame(() => shown && draw(shown)));
  watcher.observe(node);
  return { node, draw, close: () => watcher.disconnect() };
}
