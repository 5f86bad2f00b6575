// A value against the step: a pale line through each step's value, and its moving average.
import { svg } from "./dom.js";
import { chart, gridLine, label, scale, short, ticks } from "./axes.js";

/** A path through [x, y] pairs, broken wherever there is a null instead. */
function pathThrough(points, kind) {
  const moves = points.map((point, i) => (point ? `${points[i - 1] ? "L" : "M"}${point}` : ""));
  return svg("path", { d: moves.join(""), class: kind });
}

/**
 * `data` has the columns step, low, high, smooth (null where not finite) and broken, the number
 * `steps` at which the axis ends, and a `warning` that says what the broken steps were.
 */
function paintCurve(data, width) {
  const height = 250;
  const [left, right, top, bottom] = [56, width - 16, 22, height - 36];
  const finite = [...data.low, ...data.high].filter((value) => value !== null);
  const low = Math.min(0, ...finite);
  const high = Math.max(0, ...finite) || (low ? 0 : 1);
  const x = scale(0, data.steps, left, right);
  const y = scale(low, high, bottom, top);
  const point = (i, value) => (value === null ? null : [x(data.step[i]), y(value)]);

  const shapes = [label((left + right) / 2, height - 4, "middle", "step")];
  for (const tick of ticks(low, high, 5)) {
    shapes.push(gridLine(left, y(tick), right, y(tick)));
    shapes.push(label(left - 6, y(tick) + 4, "end", short(tick)));
  }
  for (const tick of ticks(0, data.steps, width / 70, 1)) {
    shapes.push(label(x(tick), bottom + 16, "middle", short(tick)));
  }
  data.broken.forEach((broken, i) => {
    if (!broken) return;
    const start = x(data.step[i - 1] ?? 0);
    const size = { width: Math.max(x(data.step[i]) - start, 2), height: bottom - top };
    shapes.push(svg("rect", { x: start, y: top, ...size, class: "mslab-broken" }));
  });
  const raw = data.step.flatMap((_, i) => [point(i, data.high[i]), point(i, data.low[i])]);
  shapes.push(
    pathThrough(raw, "mslab-raw"),
    pathThrough(data.smooth.map((value, i) => point(i, value)), "mslab-smooth"),
  );
  if (data.warning) {
    shapes.push(label(right, 12, "end", data.warning, "mslab-warning"));
  } else {
    shapes.push(
      svg("path", { d: `M${right - 180},8h16`, class: "mslab-raw" }),
      label(right - 159, 12, "start", "each step"),
      svg("path", { d: `M${right - 82},8h16`, class: "mslab-smooth" }),
      label(right - 61, 12, "start", "smoothed"),
    );
  }
  return { height, shapes };
}

export function curveChart(title, caption) {
  return chart(title, caption, paintCurve);
}
