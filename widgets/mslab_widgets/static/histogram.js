// One histogram a row, on a shared logarithmic axis, so that rows can be compared at a glance.
import { svg } from "./dom.js";
import { chart, gridLine, label, scale } from "./axes.js";

/** The outline of bars whose `heights` run from 0 to 1. */
function staircase(heights, x, base, room, kind) {
  const stairs = heights.map((height, i) => `V${base - height * room}H${x(i + 1)}`);
  return svg("path", { d: `M${x(0)},${base}${stairs.join("")}V${base}`, class: kind });
}

/**
 * `data.rows` each have a name (and a `label` short enough to show), the bar heights `now` and
 * `first`, a `note`, and whether that is a `warning`. `data.ticks` pairs bin edges with labels.
 */
function paintHistograms(data, width) {
  const longest = Math.max(4, ...data.rows.map((row) => row.label.length));
  const [left, right, top] = [longest * 7 + 8, width - 72, 22];
  const rowHeight = Math.max(192 / (data.rows.length || 1), 20);
  const bottom = top + rowHeight * (data.rows.length || 1);
  const x = scale(0, data.bins, left, right);

  const shapes = [
    label((left + right) / 2, bottom + 32, "middle", data.axis),
    svg("path", { d: `M${width - 150},8h16`, class: "mslab-first" }),
    label(width - 129, 12, "start", "first step"),
    svg("rect", { x: width - 58, y: 3, width: 16, height: 10, class: "mslab-now" }),
    label(width - 37, 12, "start", "now"),
  ];
  for (const [edge, text] of data.ticks) {
    shapes.push(gridLine(x(edge), top, x(edge), bottom));
    shapes.push(label(x(edge), bottom + 16, "middle", text));
  }
  data.rows.forEach((row, i) => {
    const base = top + (i + 1) * rowHeight;
    const room = rowHeight * 0.85;
    shapes.push(
      svg(
        "g",
        { class: "mslab-row" },
        svg("title", {}, row.name),
        label(left - 8, base - 4, "end", row.label, "mslab-name"),
        gridLine(left, base, right, base),
        staircase(row.now, x, base, room, "mslab-now"),
        staircase(row.first, x, base, room, "mslab-first"),
        label(width, base - 4, "end", row.note, row.warning ? "mslab-warning" : ""),
      ),
    );
  });
  return { height: bottom + 36, shapes };
}

export function histogramChart(title, caption) {
  return chart(title, caption, paintHistograms);
}
