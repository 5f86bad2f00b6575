// Where a run's time went: in all, by op, by layer, by step, and within one step.
import { html, pushButton, rebuild, svg } from "../common/dom.js";
import { chart, fitted, gridLine, label, pixelsOf, scale, short, ticks } from "../common/axes.js";
import { curveChart } from "../common/curve.js";
import { dragAcross } from "./insight_parts.js";
import { tr, trCount } from "../common/translation.js";

const PHASES = { data: tr("waiting for data"), forward: tr("forward"), backward: tr("backward"), update: tr("update"), compile: tr("compiling"), other: tr("other Python") };
const TIMELINE_LEFT = 104;

const phaseClass = (phase) => `mslab-phase-${Object.hasOwn(PHASES, phase) ? phase : "other"}`;
const milliseconds = (ms) => (ms >= 1000 ? `${short(Number((ms / 1000).toPrecision(3)))} s` : `${short(Number(ms.toPrecision(3)))} ms`);
const percentOf = (part, whole) => `${((100 * part) / (whole || 1)).toFixed(1)}%`;
const totalOf = (phases) => Object.values(phases).reduce((sum, seconds) => sum + seconds, 0);

/** A bar of the `phases`' seconds, in which `full` seconds take the whole width. */
function phaseBar(phases, full) {
  const parts = Object.keys(PHASES).filter((phase) => phases[phase] > 0);
  const part = (phase) => html("i", { class: phaseClass(phase), style: `width: ${percentOf(phases[phase], full)}`, title: `${PHASES[phase]}: ${milliseconds(1000 * phases[phase])}` });
  return html("div", { class: "mslab-shares" }, ...parts.map(part));
}

/** `rows` pair their first cells with their phases, the slowest first. */
function slowestTable(title, headings, rows, seconds) {
  const cell = (text, look = "") => html("td", { class: look }, text);
  const line = ([cells, phases, about = ""]) => {
    const times = [milliseconds(1000 * totalOf(phases)), percentOf(totalOf(phases), seconds)].map((text) => cell(text, "mslab-amount"));
    return html("tr", { title: about }, ...cells.map((text) => cell(text)), ...times, cell(phaseBar(phases, totalOf(rows[0][1]))));
  };
  const head = html("tr", {}, ...headings.map((text) => html("th", {}, text)), ...[tr("time"), tr("share")].map((text) => html("th", { class: "mslab-amount" }, text)), html("th"));
  const table = html("table", { class: "mslab-table" }, html("thead", {}, head), html("tbody", {}, ...rows.map(line)));
  return html("div", { class: "mslab-slowest" }, html("strong", {}, title), table);
}

function profileSummary({ verdict, phases, seconds, steps, mode }) {
  const present = Object.keys(PHASES).filter((phase) => phases[phase] > 0);
  const key = present.map((phase) => html("span", {}, html("i", { class: phaseClass(phase) }), `${PHASES[phase]} ${percentOf(phases[phase], seconds)}`));
  const whole = html("span", { class: "mslab-faint" }, trCount("{count} step in {time}, {mode} mode", "{count} steps in {time}, {mode} mode", steps, { time: milliseconds(1000 * seconds), mode }));
  return [html("p", { class: "mslab-bottleneck" }, verdict), phaseBar(phases, seconds), html("div", { class: "mslab-key" }, ...key, whole)];
}

function slowestParts({ ops, layers, seconds }) {
  const source = ({ file, line }) => (!line ? "" : /^\d+\.py$/.test(file) ? tr("line {line} of its cell", { line: String(line) }) : `${file}:${line}`);
  const opRows = ops.map((op) => [[op.op, PHASES[op.phase], op.layer, source(op)], { [op.phase]: op.seconds }, [op.text, tr("{count} calls", { count: op.calls }), op.kernels?.join(", ")].filter(Boolean).join("\n")]);
  return [
    slowestTable(tr("The slowest ops"), [tr("op"), tr("pass"), tr("layer"), tr("source")], opRows, seconds),
    slowestTable(tr("The slowest layers"), [tr("layer")], layers.map(({ layer, phases }) => [[layer], phases]), seconds),
  ];
}

/** A row of `bars` for each phase, over the `range` of milliseconds. */
function paintTimeline({ bars, range: [from, to] }, width) {
  const phases = Object.keys(PHASES).filter((phase) => bars.some((bar) => bar.phase === phase));
  const [right, rowHeight] = [width - 16, 26];
  const [x, bottom] = [scale(from, to, TIMELINE_LEFT, right), 6 + rowHeight * phases.length];
  const shapes = ticks(from, to, width / 110).flatMap((at) => [gridLine(x(at), 4, x(at), bottom), label(x(at), bottom + 16, "middle", `${Number(at.toPrecision(6))} ms`)]);
  shapes.push(...phases.map((phase, row) => label(TIMELINE_LEFT - 8, 22 + rowHeight * row, "end", PHASES[phase], "mslab-name")));
  const inSight = bars.filter((bar) => phases.includes(bar.phase) && bar.start < to && bar.start + bar.length > from);
  for (const bar of inSight) {
    const [start, end, y] = [x(Math.max(bar.start, from)), x(Math.min(bar.start + bar.length, to)), 7 + rowHeight * phases.indexOf(bar.phase)];
    shapes.push(svg("rect", { x: start, y, width: Math.max(end - start - 1, 0.8), height: rowHeight - 4, rx: 2, class: phaseClass(bar.phase) }));
    const room = end - start - 6;
    if (room >= 28) shapes.push(label(start + 4, y + 15, "start", pixelsOf(bar.name) > room ? `${fitted(bar.name, room - 7)}…` : bar.name, "mslab-name"));
  }
  function tip(across, down) {
    const phase = phases[Math.floor((down - 6) / rowHeight)];
    const bar = inSight.find((each) => each.phase === phase && x(each.start) <= across && across <= x(each.start + each.length) + 1);
    return bar ? [`${bar.name}: ${milliseconds(bar.length)}`, bar.args.layer, bar.args.source].filter(Boolean).join("\n") : "";
  }
  return { height: bottom + 22, shapes, tip };
}

export function profileView({ wish, refresh, download }) {
  const [summary, tables] = [html("div", { class: "mslab-summary" }), html("div", { class: "mslab-charts" })];
  const timeline = chart(tr("Timeline of one step"), tr("Drag across it to zoom, and double-click to go back."), paintTimeline);
  const times = curveChart(tr("Milliseconds a step"), "");
  const [slider, moment] = [html("input", { type: "range", min: 1, "aria-label": tr("Step") }), html("output")];
  let shown, range, shownRun;
  const drawTimeline = (part) => timeline.draw({ ...shown, range: (range = part ?? [0, shown.length]) });
  slider.oninput = () => (Object.assign(wish, { step: Number(slider.value), run: shownRun }), refresh());
  timeline.heading.append(html("label", {}, moment, slider, pushButton(tr("Chrome trace"), () => download("trace"), { title: tr("Download it for Perfetto or chrome://tracing") })));
  dragAcross(timeline, (...pixels) => drawTimeline(pixels.map(scale(TIMELINE_LEFT, timeline.node.clientWidth - 16, ...range))), () => drawTimeline());

  function draw(data, reply) {
    shownRun = reply.run;
    rebuild(summary, [data.verdict, data.phases], () => profileSummary(data));
    rebuild(tables, data.ops, () => slowestParts(data));
    const same = shown?.step === data.timeline.step && shown.length === data.timeline.length;
    shown = data.timeline;
    Object.assign(slider, { max: shown.steps, value: (wish.run === shownRun && wish.step) || shown.step });
    moment.textContent = tr("step {step}", { step: shown.step });
    drawTimeline(same ? range : null);
    const lines = [tr("the whole step"), tr("waiting for data")].map((name, run) => ({ step: data.step_times[run].step, smooth: data.step_times[run].smooth, name, run }));
    times.node.hidden = data.steps < 2;
    times.draw({ lines, key: lines, steps: data.steps, cursor: shown.step, log: data.uneven });
  }
  return { node: html("div", { class: "mslab-profile" }, summary, timeline.node, tables, times.node), draw };
}
