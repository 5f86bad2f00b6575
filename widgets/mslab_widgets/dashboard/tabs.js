// The dashboard's tabs. Each makes its charts once, and gives them their data at every `draw(now)`.
//
// `now` has the `runs`, the chosen `run` and its `number`, and the `step` to show, if not the last.
import { fillSelect, html } from "../common/dom.js";
import { curveChart } from "../common/curve.js";
import { doctorPanel } from "./findings.js";
import { SIZE_NAMES, dotChart, histogramChart, ridgeChart } from "../common/histogram.js";
import { confusionChart, sampleGallery, scatterChart } from "./predictions.js";
import { loggedSamples } from "./samples.js";
import { tr } from "../common/translation.js";

const MOST_RIDGES = 20;
const NOT_SEEN = {
  gradients: tr("No gradients have been seen yet."),
  weights: tr("No weights have been seen yet."),
  activations: tr("No activations yet. In your own loop, call step(loss, x, y)."),
};

/** The last of the things by step that is not after `step`, as [its step, the thing]. */
function latestUpTo(byStep, step) {
  const steps = Object.keys(byStep).map(Number);
  const at = steps.findLast((each) => each <= (step ?? Infinity));
  return [at, byStep[at]];
}

function layerData({ run, number, step }, kind) {
  const [at, snapshot] = latestUpTo(run.snapshots, step);
  const first = Object.values(run.snapshots)[0];
  const when = at ? tr("step {step}", { step: at }) : "";
  const empty = (kind === "activations" && run.notes[0]) || NOT_SEEN[kind] || NOT_SEEN.gradients;
  return { rows: snapshot?.[kind] ?? [], first: first?.[kind] ?? [], run: number, at, when, empty };
}

/** Room for the planned steps, but not so much that the first ones are a speck. */
function room({ step, total }) {
  return Math.max(step, Math.min(total, 20 * 5 ** Math.ceil(Math.log(Math.max(step + 1, 20) / 20) / Math.log(5))));
}

function timeAxis({ runs, run, step }) {
  return { steps: Math.max(1, ...runs.map(room)), cursor: step, marks: run.marks };
}

function addChoice(chart, control, redraw, text = "") {
  control.onchange = redraw;
  chart.heading.append(html("label", {}, control, text));
  return control;
}

function overviewTab({ words, redraw }) {
  const [loss, losses, gradients] = [curveChart(...words.loss), curveChart(...words.losses), histogramChart(...words.gradients)];
  const log = addChoice(loss, html("input", { type: "checkbox" }), redraw, tr("logarithmic"));
  let chosen = false;
  log.oninput = () => (chosen = true);
  function draw(now) {
    if (!chosen) log.checked = now.runs.some((run) => run.soars);
    const named = (run) => (now.runs.length > 1 ? run.name : tr("loss"));
    const lines = now.runs.map((run, number) => ({ ...run.loss, name: named(run), run: number }));
    const broken = now.runs.find((run) => run.loss.warning);
    const warning = broken && (now.runs.length > 1 ? `${broken.name.slice(0, 20)}, ` : "") + broken.loss.warning;
    const own = now.run.losses;
    losses.node.hidden = own.length < 2;
    loss.node.hidden = !losses.node.hidden && now.runs.length === 1; // it compares the runs' first losses
    const heading = (loss.node.hidden ? losses : loss).heading;
    if (!heading.contains(log)) heading.append(log.parentNode);
    const common = { ...timeAxis(now), log: log.checked };
    loss.draw({ ...common, lines, chance: now.run.chance, warning });
    losses.draw({ ...common, lines: own, key: own, warning: own.find((each) => each.warning)?.warning });
    gradients.draw({ ...layerData(now, "gradients"), axis: tr("size of the gradient") });
  }
  return { charts: [loss, losses, gradients], draw };
}

function layersTab({ words, bands }) {
  const kinds = {
    sizes: { axis: tr("root mean square (rings: the first step)"), shared: tr("root mean square"), ends: [tr("vanishing"), tr("exploding")] },
    updates: { axis: tr("how much of a weight one step changes"), ends: [tr("barely moves"), tr("jumps about")] },
  };
  const charts = Object.keys(kinds).map((kind) => dotChart(...words[kind]));
  function draw(now) {
    Object.entries(kinds).forEach(([kind, more], i) => {
      const runs = now.runs.map((run, number) => ({ ...layerData({ ...now, run, number }, kind), name: run.name }));
      const axis = runs.length > 1 ? (more.shared ?? more.axis) : more.axis;
      charts[i].draw({ ...layerData(now, kind), ...more, axis, runs, band: bands[kind] });
    });
  }
  return { charts, draw };
}

function valuesTab(kind, { words, redraw }) {
  const rows = histogramChart(...words[kind]);
  const ridges = ridgeChart(tr("One layer over time"), tr("The hill should change gradually, from back to front."));
  const signed = addChoice(rows, html("input", { type: "checkbox" }), redraw, tr("with signs"));
  const layer = addChoice(ridges, html("select", { "aria-label": tr("Layer") }), redraw);
  function draw(now) {
    const data = { ...layerData(now, kind), signed: signed.checked };
    const names = data.rows.map((row) => row.name);
    fillSelect(layer, names);
    layer.hidden = !names.length;
    const all = Object.entries(now.run.snapshots)
      .map(([step, snapshot]) => [Number(step), snapshot[kind].find((row) => row.name === layer.value)])
      .filter(([, row]) => row);
    const stride = Math.ceil(all.length / MOST_RIDGES);
    const some = all.filter(([step], i) => i % stride === 0 || step === data.at);
    const size = SIZE_NAMES[kind];
    rows.draw({ ...data, axis: data.signed ? tr("value, each layer on its own scale") : size });
    ridges.draw({ ...data, empty: "", ridges: some, chosen: data.at, axis: data.signed ? tr("value") : size });
  }
  return { charts: [rows, ridges], draw };
}

function metricsTab({ words, redraw }) {
  const [metrics, rate] = [curveChart(...words.metrics), curveChart(...words.rate)];
  const chosen = addChoice(metrics, html("select", { "aria-label": tr("Metric") }), redraw);
  function draw(now) {
    const names = [...new Set(now.runs.flatMap((run) => run.metrics.map(([name]) => name)))];
    fillSelect(chosen, names);
    chosen.hidden = !names.length;
    const line = (run, number, { step, value }) => ({ step, smooth: value, run: number, name: now.runs.length > 1 ? run.name : "" });
    const lines = now.runs.flatMap((run, number) =>
      run.metrics.filter(([name]) => name === chosen.value).map(([, readings]) => ({ ...line(run, number, readings), dotted: true })),
    );
    metrics.draw({ ...timeAxis(now), lines, empty: tr("Use model.fit with a validation set to see this.") });
    const rates = now.runs.map((run, number) => ({ ...line(run, number, run.rate), stairs: true })).filter((each) => each.step.length);
    rate.draw({ ...timeAxis(now), lines: rates, empty: now.run.rate.coming === null ? tr("No optimizer was given.") : "" });
  }
  return { charts: [metrics, rate], draw };
}

function predictionsTab({ words }) {
  const kinds = { confusion: confusionChart(...words.confusion), positions: curveChart(...words.positions), scatter: scatterChart(...words.scatter) };
  const gallery = sampleGallery();
  const none = { empty: tr("This follows an evaluation by model.fit or model.eval.") };
  const notYet = { empty: tr("No evaluation yet at this step. Move the Look back slider to the right.") };
  function draw({ run, step }) {
    const shown = latestUpTo(run.evaluations, step)[1] ?? (Object.keys(run.evaluations).length ? notYet : none);
    const chart = kinds[Object.values(run.evaluations).concat(shown).findLast((each) => each.chart)?.chart ?? "confusion"];
    for (const each of Object.values(kinds)) each.node.hidden = each !== chart;
    const lines = shown.line ? [{ ...shown.line, dotted: true }] : [];
    chart.draw({ ...shown, lines, start: 1, steps: shown.line?.step.length, unit: "position" });
    gallery.draw(shown);
  }
  return { charts: [...Object.values(kinds), gallery], draw };
}

function samplesTab() {
  const panel = loggedSamples();
  return { charts: [panel], draw: panel.draw };
}

function doctorTab({ act }) {
  const panel = doctorPanel(act);
  return { charts: [panel], draw: panel.draw };
}

export const DASHBOARD_TABS = {
  overview: overviewTab,
  layers: layersTab,
  gradients: (page) => valuesTab("gradients", page),
  weights: (page) => valuesTab("weights", page),
  activations: (page) => valuesTab("activations", page),
  metrics: metricsTab,
  predictions: predictionsTab,
  samples: samplesTab,
  doctor: doctorTab,
};

export const DASHBOARD_LABELS = {
  overview: tr("Overview"),
  layers: tr("Layers"),
  gradients: tr("Gradients"),
  weights: tr("Weights"),
  activations: tr("Activations"),
  metrics: tr("Metrics"),
  predictions: tr("Predictions"),
  samples: tr("Samples"),
  doctor: tr("Doctor"),
};
