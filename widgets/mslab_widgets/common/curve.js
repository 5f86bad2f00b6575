// A value against the step: a pale line through each step's value, and its moving average.
import { svg } from "./dom.js";
import { chart, clipped, gridLine, label, nothingYet, powerOfTen, runClass, scale, short, ticks } from "./axes.js";
import { tr } from "./translation.js";

const [CURVE_LEFT, CURVE_MARGIN] = [48, 16];

/** A path through [x, y] pairs, broken wherever there is a null instead. A lone pair is a dot. */
function pathThrough(points, kind) {
  const moves = points.map((point, i) => (point ? (points[i - 1] ? `L${point}` : `M${point}h0`) : ""));
  return svg("path", { d: moves.join(""), class: kind });
}

/** The vertical scale, which gives null for what it cannot show, and its ticks as [value, text]. */
function valueAxis(values, { log, tight }, bottom, top) {
  const shown = values.filter((value) => value !== null && (!log || value > 0));
  const [least, most] = [Math.min, Math.max].map((pick) => shown.reduce((a, b) => pick(a, b), shown[0] ?? 1));
  if (!log) {
    const close = tight && most - least > Math.abs(most) / 200; // or the ticks would all read alike
    const low = close ? least : Math.min(0, least);
    const high = close ? most : Math.max(0, most) * 1.04 || (low ? 0 : 1); // 0.97 gets a tick at 1
    const y = scale(low, high, bottom, top);
    return [(value) => (value === null ? null : y(value)), ticks(low, high, 5).map((at) => [at, short(at)])];
  }
  const low = Math.floor(Math.log10(least));
  const high = Math.max(Math.ceil(Math.log10(most)), low + 1);
  const y = scale(low, high, bottom, top);
  const name = (power) => (low > -4 && high < 5 ? short(10 ** power) : powerOfTen(power));
  return [(value) => (value > 0 ? y(Math.log10(value)) : null), ticks(low, high, 6, 1).map((at) => [10 ** at, name(at)])];
}

/** A place on the horizontal axis, whose `unit` is "step" or "position". */
export function placeName(step, unit = "step") {
  return unit === "step" ? tr("step {step}", { step }) : tr("position {step}", { step });
}

const valueAt = (value, step, unit) => tr("{value} at {place}", { value, place: placeName(step, unit) });

/** What a line says about the point that holds `step`. */
export function readingAt(line, step, unit = "step") {
  const next = line.step.findIndex((end) => end >= step);
  if (line.stairs) {
    if (next < 1) return "";
    const known = line.smooth[next] === line.smooth[next - 1];
    return known ? short(line.smooth[next]) : valueAt(short(line.smooth[next]), line.step[next] + 1);
  }
  if (!line.low) {
    const distances = line.step.map((at) => Math.abs(at - step));
    const i = distances.indexOf(Math.min(...distances));
    return i < 0 ? "" : valueAt(line.smooth[i] === null ? "NaN" : short(line.smooth[i]), line.step[i], unit);
  }
  if (next < 0) return "";
  const [low, high, smooth] = [line.low[next], line.high[next], line.smooth[next]];
  const odd = line.inf?.[next] ? tr("infinite") : line.broken?.[next] ? "NaN" : "";
  if (low === null) return odd;
  const range = low === high ? short(low) : tr("{low} to {high}", { low: short(low), high: short(high) });
  const when = line.exact && line.step[next] !== step ? valueAt(range, line.step[next]) : range;
  const value = odd ? tr("{first} or {last}", { first: when, last: odd }) : when;
  return smooth === null ? value : tr("{value} (smoothed {smooth})", { value, smooth: short(smooth) });
}

/** The step that lies `across` pixels into a chart of this `width`. */
export function stepAcross({ start = 0, steps }, width, across) {
  return Math.min(Math.max(Math.round(scale(CURVE_LEFT, width - CURVE_MARGIN, start, steps)(across)), start), steps);
}

/**
 * `data` has the columns step, low, high, smooth (null where not finite) and broken, the number
 * `steps` at which the axis ends, and a `warning` that says what the broken steps were.
 *
 * Several `lines` may hold those columns instead, each with a `name` and the number of its `run`;
 * one without low and high is a few readings, and in an `exact` one each point is one step.
 * In `stairs`, a level stretch that ends at a step gives that step's value.
 * Optional: a `raw` name for the pale line, `log`, the `chance` level, a `cursor` at
 * some step, `marks` as [step, text], what to say if it is `empty`, the step at which to `start`,
 * `tight` for a vertical axis that need not reach zero, another `unit` than the step, and a `summary`.
 */
function paintCurve(data, width) {
  const height = 250;
  const [left, right, top, bottom] = [CURVE_LEFT, width - CURVE_MARGIN, 22, height - 36];
  const { lines = [data], unit = "step" } = data;
  if (!lines.length) return nothingYet(data, width);
  const values = lines.flatMap((line) => (line.low ? line.low.concat(line.high) : line.smooth));
  const [y, levels] = valueAxis([...values, data.chance ?? null], data, bottom, top);
  const first = data.start ?? 0;
  const x = scale(first, data.steps, left, right);

  const shapes = [label((left + right) / 2, height - 4, "middle", unit === "step" ? tr("step") : tr("position"))];
  for (const [value, text] of levels) {
    shapes.push(gridLine(left, y(value), right, y(value)), label(left - 6, y(value) + 4, "end", text));
  }
  for (const tick of ticks(first, data.steps, width / (data.steps > 99999 ? 100 : 70), 1)) {
    shapes.push(label(x(tick), bottom + 16, "middle", tick.toLocaleString("en")));
  }
  const upright = (step, kind) => svg("line", { x1: x(step), x2: x(step), y1: top, y2: bottom, class: kind });
  let bands = 0; // of several lines, each that broke has a thin band of its own, in its colour
  for (const line of lines) {
    const point = (i, value) => (y(value) === null ? null : [x(line.step[i]).toFixed(1), y(value).toFixed(1)]);
    const group = svg("g", { class: runClass(line.run ?? 0) });
    const band = lines.length > 1 && line.broken?.includes(true) && { y: top + 7 * (bands++ % 8), height: 6, style: "fill: var(--mslab-run); opacity: 0.6" };
    line.broken?.forEach((broken, i) => {
      if (!broken || line.broken[i - 1]) return;
      const [start, after] = [x(line.step[i - 1] ?? first), line.broken.indexOf(false, i)];
      const end = x(line.step.at(after < 0 ? -1 : after - 1));
      const size = { width: Math.max(end - start, 2), height: bottom - top, ...band };
      group.append(svg("rect", { x: start, y: top, ...size, class: "mslab-broken" }));
    });
    if (line.low) {
      group.append(pathThrough(line.step.flatMap((_, i) => [point(i, line.high[i]), point(i, line.low[i])]), "mslab-raw"));
    }
    const points = line.smooth.map((value, i) => point(i, value));
    group.append(pathThrough(points, "mslab-smooth"));
    if (line.dotted && points.length < 40) {
      group.append(...points.filter(Boolean).map(([cx, cy]) => svg("circle", { cx, cy, r: 3.5, class: "mslab-dot" })));
    }
    if (line.tag && points.at(-1)) {
      const [endX, endY] = points.at(-1).map(Number);
      group.append(label(endX, endY - 8, endX > left + 90 ? "end" : "start", clipped(line.tag), "mslab-name mslab-over"));
    }
    shapes.push(group);
  }
  if (y(data.chance ?? null) !== null) {
    const level = y(data.chance);
    shapes.push(
      svg("line", { x1: left, x2: right, y1: level, y2: level, class: "mslab-chance" }),
      label(right, level + (level > bottom - 16 ? -5 : 14), "end", tr("guessing"), "mslab-over"),
    );
  }
  const marks = data.marks ?? [];
  marks.forEach(([step, text], i) => {
    shapes.push(upright(step, "mslab-mark"));
    const side = step > data.steps / 2 ? -1 : 1;
    const place = [x(step) + 4 * side, top + 34 + (i % 6) * 14, side < 0 ? "end" : "start"];
    if (i >= marks.length - 6) shapes.push(label(...place, text, "mslab-over"));
  });
  if (data.cursor) shapes.push(upright(data.cursor, "mslab-cursor"));
  if (data.warning) {
    shapes.push(label(right, 12, "end", data.warning, lines.length > 1 ? "mslab-name" : "mslab-warning")); // orange may be a run's colour
  } else if (data.summary) {
    shapes.push(label(right, 12, "end", data.summary));
  } else if (lines.length === 1 && lines[0].low) {
    shapes.push(
      svg("path", { d: `M${right - 180},8h16`, class: "mslab-raw" }),
      label(right - 159, 12, "start", data.raw ?? tr("each step")),
      svg("path", { d: `M${right - 82},8h16`, class: "mslab-smooth" }),
      label(right - 61, 12, "start", tr("smoothed")),
    );
  }
  function tip(across) {
    const step = Math.max(stepAcross(data, width, across), 1);
    const readings = lines.map((line) => [line.name, readingAt(line, step, unit)]).filter(([, text]) => text);
    const near = marks.filter(([at]) => Math.abs(x(at) - across) < 4).map(([, text]) => text);
    const rows = readings.map(([name, text]) => (name ? `${clipped(name, 30)}: ${text}` : text));
    return rows.length ? [placeName(step, unit), ...rows, ...near].join("\n") : "";
  }
  return { height, shapes, tip };
}

export function curveChart(title, caption) {
  return chart(title, caption, paintCurve);
}
