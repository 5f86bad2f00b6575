// Charts with a row for each layer, on one logarithmic axis, so that rows compare at a glance.
//
// A row has a `name`, `counts` in bins of a quarter of a decade, `signed` counts in equal bins from
// minus to plus `reach`, their `total`, a `note` that may be a `warning`, and its typical `value`.
import { svg } from "./dom.js";
import { chart, clipped, gridLine, label, nothingYet, pixelsOf, powerOfTen, runClass, scale, short, ticks } from "./axes.js";
import { tr } from "./translation.js";

const [LOWEST_POWER, HIGHEST_POWER] = [-10, 4];
export const SIZE_NAMES = { gradients: tr("size of the gradient"), weights: tr("size of the weight"), activations: tr("size of the activation") };

function roughly(value) {
  if (typeof value === "string") return { nan: "NaN", inf: tr("infinite") }[value];
  return short(Number(value.toPrecision(2)));
}

/** The outline of the bars `counts`, the tallest of which is `room` high. */
function staircase(counts, from, to, base, room, kind) {
  const [x, tallest] = [scale(0, counts.length, from, to), Math.max(...counts, 1)];
  const stairs = counts.map((count, i) => `V${(base - (count / tallest) * room).toFixed(1)}H${x(i + 1).toFixed(1)}`);
  return svg("path", { d: `M${from},${base}${stairs.join("")}V${base}`, class: kind });
}

function sizeAxis(left, right, top, bottom) {
  const x = scale(LOWEST_POWER, HIGHEST_POWER, left, right);
  const powers = ticks(LOWEST_POWER, HIGHEST_POWER - 1, (right - left) / 32, 2);
  return powers.flatMap((at) => [gridLine(x(at), top, x(at), bottom), label(x(at), bottom + 16, "middle", powerOfTen(at))]);
}

/** What the bin of `row` holds that lies `part` of the way along it. */
function binAt(row, signed, part) {
  const counts = signed ? row.signed : row.counts;
  const bin = Math.floor(part * counts.length);
  const typical = tr("typical size {size}", { size: roughly(row.value) });
  if (!(bin in counts)) return typical;
  const place = signed ? scale(0, counts.length, -row.reach, row.reach) : scale(0, counts.length, LOWEST_POWER, HIGHEST_POWER);
  const edge = (i) => roughly(signed ? place(i) : 10 ** place(i));
  return [tr("{percent}% from {low} to {high}", { percent: roughly((100 * counts[bin]) / row.total), low: edge(bin), high: edge(bin + 1) }), typical].join("\n");
}

function layOutRows(data, width) {
  const longest = Math.max(28, ...data.rows.map((row) => pixelsOf(clipped(row.name))));
  const [left, right, top] = [longest + 8, width - 72, 22];
  const rowHeight = Math.max(192 / data.rows.length, 18);
  const bottom = top + rowHeight * data.rows.length;
  const middle = (i) => top + (i + 0.5) * rowHeight;
  const shapes = [
    label((left + right) / 2, bottom + 32, "middle", data.axis),
    ...(data.signed ? [] : sizeAxis(left, right, top, bottom)),
    ...data.rows.map((row, i) => label(left - 8, middle(i) + 4, "end", clipped(row.name), "mslab-name")),
  ];
  const rowAt = (y) => data.rows[Math.floor((y - top) / rowHeight)];
  return { left, right, top, bottom, rowHeight, middle, rowAt, shapes, height: bottom + 36 };
}

/** `data.rows` are filled, and `data.first` drawn in outline. `signed` rows each have their own scale. */
function paintHistograms(data, width) {
  if (!data.rows.length) return nothingYet(data, width);
  const { left, right, top, bottom, rowHeight, middle, rowAt, shapes, height } = layOutRows(data, width);
  const centre = (left + right) / 2;
  const group = svg(
    "g",
    { class: runClass(data.run ?? 0) },
    svg("path", { d: `M${width - 198},8h16`, class: "mslab-first" }),
    label(width - 177, 12, "start", tr("first step")),
    svg("rect", { x: width - 110, y: 3, width: 16, height: 10, class: "mslab-now" }),
    label(width - 89, 12, "start", data.when ?? tr("now")),
  );
  if (data.signed) {
    shapes.push(gridLine(centre, top, centre, bottom), label(centre, bottom + 16, "middle", "0"));
    shapes.push(label(left, bottom + 16, "start", tr("negative")), label(right, bottom + 16, "end", tr("positive")));
  }
  const reachOf = (row) => Math.max(row.reach, data.first.find((each) => each.name === row.name)?.reach ?? 0) || 1;
  const half = (each, row) => ((right - left) / 2) * (data.signed && each.reach ? each.reach / reachOf(row) : 1);
  data.rows.forEach((row, i) => {
    const base = top + (i + 1) * rowHeight;
    const bars = (each, kind) => {
      const extent = Math.max(half(each, row), 2);
      return staircase(data.signed ? each.signed : each.counts, centre - extent, centre + extent, base, rowHeight * 0.85, kind);
    };
    const first = data.first.find((each) => each.name === row.name) ?? row;
    const note = data.signed && !(row.note && row.warning) ? `±${roughly(reachOf(row))}` : row.note;
    group.append(
      gridLine(left, base, right, base),
      bars(row, "mslab-now"),
      bars(first, "mslab-first"),
      label(width, middle(i) + 4, "end", note, row.note && row.warning ? "mslab-warning" : ""),
    );
  });
  function tip(x, y) {
    const row = rowAt(y);
    return row && `${row.name}\n${binAt(row, data.signed, (x - centre) / half(row, row) / 2 + 0.5)}`;
  }
  return { height, shapes: [...shapes, group], tip };
}

/** One layer over time: `data.ridges` pairs steps with rows, and the earliest is at the back. */
function paintRidges(data, width) {
  if (!data.ridges.length) return nothingYet(data, width);
  const [left, right, top, bottom, room] = [56, width - 16, 22, 214, 46];
  const y = scale(0, data.ridges.length - 1, data.ridges.length > 1 ? top + room - 8 : bottom, bottom);
  const reach = Math.max(...data.ridges.map(([, row]) => row.reach)) || 1;
  const x = scale(-reach, reach, left, right);
  const span = (row) => (data.signed && row.reach ? [x(-row.reach), x(row.reach)] : [left, right]);
  const levels = ticks(-reach, reach, 6).map((at) => [gridLine(x(at), top, x(at), bottom), label(x(at), bottom + 16, "middle", short(at))]);
  const group = svg("g", { class: runClass(data.run ?? 0) });
  const labelled = Math.ceil(data.ridges.length / 6);
  data.ridges.forEach(([step, row], i) => {
    const counts = data.signed ? row.signed : row.counts;
    const [across, tallest] = [scale(-0.5, counts.length - 0.5, ...span(row)), Math.max(...counts, 1)];
    const crest = counts.map((count, bin) => `${across(bin).toFixed(1)},${(y(i) - (count / tallest) * room).toFixed(1)}`);
    const d = `M${left},${y(i)} ${across(-0.5)},${y(i)} ${crest.join(" ")} ${span(row)[1]},${y(i)} ${right},${y(i)}`;
    group.append(svg("path", { d, class: `mslab-ridge${step === data.chosen ? " mslab-chosen" : ""}` }));
    if (i % labelled === 0) group.append(label(left - 6, y(i) + 4, "end", step.toLocaleString("en")));
    if (/NaN|inf/.test(row.note) && i % labelled === 0) group.append(label(right, y(i) - 2, "end", row.note, "mslab-warning mslab-over"));
  });
  const shapes = [
    ...(data.signed ? levels.flat() : sizeAxis(left, right, top, bottom)),
    label(left - 6, top + 16, "end", tr("step")),
    label((left + right) / 2, bottom + 32, "middle", data.axis),
    group,
  ];
  function tip(across, down) {
    const [step, row] = data.ridges.find((_, i) => y(i) >= down) ?? data.ridges.at(-1);
    return [tr("step {step}", { step }), binAt(row, data.signed, scale(...span(row), 0, 1)(across))].join("\n");
  }
  return { height: 250, shapes, tip };
}

/** A dot for each layer's `value`: of `data.rows`, of the `first` step, and of all `runs`. */
function paintDots(data, width) {
  if (!data.rows.length) return nothingYet(data, width);
  const { left, right, top, bottom, middle, rowAt, shapes, height } = layOutRows(data, width);
  const along = scale(LOWEST_POWER, HIGHEST_POWER, left, right);
  const x = (value) => along(Math.min(Math.max(Math.log10(value === "inf" ? Infinity : value), LOWEST_POWER), HIGHEST_POWER));
  const places = (rows) =>
    data.rows.flatMap(({ name }, i) => rows.filter((row) => row.name === name && row.value !== "nan").map((row) => [x(row.value), middle(i)]));
  const [low, high] = data.band.map(x);
  shapes.unshift(svg("rect", { x: low, y: top, width: high - low, height: bottom - top, class: "mslab-band" }));
  shapes.push(label(left, 14, "start", `← ${data.ends[0]}`), label(right, 14, "end", `${data.ends[1]} →`));
  if (data.runs.length === 1) shapes.push(...places(data.first).map(([cx, cy]) => svg("circle", { cx, cy, r: 4, class: "mslab-ring" })));
  for (const { run, rows } of data.runs) {
    const dots = places(rows).map(([cx, cy]) => svg("circle", { cx, cy, r: 4.5, class: "mslab-dot" }));
    shapes.push(svg("g", { class: runClass(run) }, svg("polyline", { points: places(rows).join(" "), class: "mslab-thread" }), ...dots));
  }
  shapes.push(...data.rows.map((row, i) => label(width, middle(i) + 4, "end", roughly(row.value), typeof row.value === "string" ? "mslab-warning" : "")));
  function tip(_, y) {
    const name = rowAt(y)?.name;
    const series = data.runs.length > 1 ? data.runs : [...data.runs.map(({ rows }) => ({ name: data.when, rows })), { name: tr("first step"), rows: data.first }];
    const values = series.flatMap((each) => each.rows.filter((row) => row.name === name).map((row) => `${clipped(each.name, 30)}: ${roughly(row.value)}`));
    return name && [name, ...values].join("\n");
  }
  return { height, shapes, tip };
}

export const histogramChart = (title, caption) => chart(title, caption, paintHistograms);
export const ridgeChart = (title, caption) => chart(title, caption, paintRidges);
export const dotChart = (title, caption) => chart(title, caption, paintDots);
