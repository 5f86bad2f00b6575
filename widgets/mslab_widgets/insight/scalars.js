// Curves of the chosen runs, a chart for each tag. The reader smooths and thins them.
import { arrange, html, pushButton } from "../common/dom.js";
import { runKey } from "../common/axes.js";
import { curveChart, stepAcross } from "../common/curve.js";
import { dragAcross, filterBox, toolBar } from "./insight_parts.js";
import { sentences, tr } from "../common/translation.js";

/** What was done to the numbers, and which of them are not drawn. */
function scalarCaption({ lines, smoothed, unplaced }, log) {
  const below = log && lines.some((line) => (line.low ?? line.smooth).some((value) => value !== null && value <= 0));
  return sentences(
    lines.length && (smoothed ? tr("The bold line is smoothed, and the pale one is as recorded.") : tr("As recorded, with no smoothing.")),
    below && tr("A logarithmic axis cannot show the values of zero and below."),
    unplaced && tr("An evaluation with no recorded training has no step, so only the table of runs shows it."),
  );
}

/** The charts with their controls, which begin with `first`. */
export function overlayCharts(page, first) {
  const { wish, refresh, keep, download } = page;
  const smoothing = html("input", { type: "range", min: 0, max: 0.99, step: 0.01, "aria-label": tr("Smoothing") });
  const [amount, log] = [html("output"), html("input", { type: "checkbox" })];
  const zoomTo = (tag, range) => ((wish.zoom = { ...wish.zoom, [tag]: range }), refresh());
  const isZoomed = ({ tag }) => Array.isArray(wish.zoom?.[tag]);
  const whole = pushButton(tr("Show all steps"), () => ((wish.zoom = null), refresh()));
  const hint = html("small", {}, tr("Drag across a chart to zoom."));
  const [key, grid, more] = [html("div", { class: "mslab-key" }), html("div", { class: "mslab-grid-of" }), html("p", { class: "mslab-faint" })];
  const charts = new Map();
  let shown;
  smoothing.oninput = () => ((wish.smoothing = Number(smoothing.value)), refresh());
  log.checked = Boolean(wish.log);
  log.onchange = () => ((wish.log = log.checked), keep(), draw(...shown));

  function chartOf(tag) {
    if (!charts.has(tag)) {
      const made = curveChart(tag, "");
      made.heading.append(pushButton("CSV", () => download(tag), { title: tr("Download every point of the chosen runs") }));
      const zoom = (...pixels) => {
        const data = shown[0].charts.find((each) => each.tag === tag);
        const [from, to] = pixels.map((x) => stepAcross(data, made.node.clientWidth, x));
        if (to > from) zoomTo(tag, [from, to]);
      };
      dragAcross(made, zoom, () => zoomTo(tag, null));
      charts.set(tag, made);
    }
    return charts.get(tag);
  }

  function draw(data, reply) {
    shown = [data, reply];
    amount.textContent = (smoothing.value = wish.smoothing ?? data.smoothing).toFixed(2);
    [whole.hidden, hint.hidden] = [!data.charts.some(isZoomed), data.charts.some(isZoomed)];
    const titles = new Map(reply.runs.map((run) => [run.name, run.title]));
    runKey(key, reply.chosen.flatMap((name, run) => (name ? [{ run, name: titles.get(name) }] : [])));
    const nodes = data.charts.map((each) => chartOf(each.tag).node);
    arrange(grid, nodes);
    for (const each of data.charts) {
      chartOf(each.tag).draw({ ...each, raw: tr("recorded"), log: log.checked, tight: isZoomed(each), caption: scalarCaption(each, log.checked) });
    }
    const none = data.tags.length ? tr("No tag has such a name.") : reply.chosen.some(Boolean) ? tr("The chosen runs recorded no scalars.") : tr("Tick some runs in the Runs tab.");
    more.textContent = data.left_out ? tr("{count} more tags. Filter by name to see them.", { count: data.left_out }) : nodes.length ? "" : none;
  }
  const bar = toolBar(first, html("label", {}, tr("Smoothing"), smoothing, amount), html("label", {}, log, tr("logarithmic")), html("span"), hint, whole);
  return { node: html("div", {}, bar, key, grid, more), draw };
}

export function scalarsView(page) {
  return overlayCharts(page, filterBox(page, tr("Filter tags")));
}
