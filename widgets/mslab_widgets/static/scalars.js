// Curves of the chosen runs, a chart for each tag. The reader smooths and thins them.
import { html } from "./dom.js";
import { curveChart, stepAcross } from "./curve.js";
import { dragAcross, filterBox, pushButton, runKey, toolBar } from "./insight_parts.js";

/** The charts with their controls, which begin with `first`. */
export function overlayCharts(page, first) {
  const { wish, refresh, download } = page;
  const smoothing = html("input", { type: "range", min: 0, max: 0.99, step: 0.01, "aria-label": "Smoothing" });
  const [amount, log] = [html("output"), html("input", { type: "checkbox" })];
  const zoomTo = (range) => ((wish.zoom = range), refresh());
  const whole = pushButton("Show all steps", () => zoomTo(null));
  const hint = html("small", {}, "Drag across a chart to zoom.");
  const [key, grid, more] = [html("div", { class: "mslab-key" }), html("div", { class: "mslab-grid-of" }), html("p", { class: "mslab-faint" })];
  const charts = new Map();
  let shown;
  smoothing.oninput = () => ((wish.smoothing = Number(smoothing.value)), refresh());
  log.onchange = () => draw(...shown);

  function chartOf(tag) {
    if (!charts.has(tag)) {
      const made = curveChart(tag, "");
      made.heading.append(pushButton("CSV", () => download(tag), { title: "Download every point of the chosen runs" }));
      const zoom = (...pixels) => {
        const data = shown[0].charts.find((each) => each.tag === tag);
        const [from, to] = pixels.map((x) => stepAcross(data, made.node.clientWidth, x));
        if (to > from) zoomTo([from, to]);
      };
      dragAcross(made, zoom, () => zoomTo(null));
      charts.set(tag, made);
    }
    return charts.get(tag);
  }

  function draw(data, reply) {
    shown = [data, reply];
    amount.textContent = (smoothing.value = wish.smoothing ?? data.smoothing).toFixed(2);
    [whole.hidden, hint.hidden] = [!wish.zoom, Boolean(wish.zoom)];
    const titles = new Map(reply.runs.map((run) => [run.name, run.title]));
    runKey(key, reply.chosen.flatMap((name, run) => (name ? [{ run, name: titles.get(name) }] : [])));
    const nodes = data.charts.map((each) => chartOf(each.tag).node);
    if (nodes.length !== grid.children.length || nodes.some((node, i) => grid.children[i] !== node)) grid.replaceChildren(...nodes);
    for (const each of data.charts) chartOf(each.tag).draw({ ...each, log: log.checked, tight: Boolean(wish.zoom) });
    const none = data.tags.length ? "No tag has such a name." : reply.chosen.some(Boolean) ? "The chosen runs recorded no scalars." : "Tick some runs in the Runs tab.";
    more.textContent = data.left_out ? `${data.left_out} more tags. Filter by name to see them.` : nodes.length ? "" : none;
  }
  const bar = toolBar(first, html("label", {}, "Smoothing", smoothing, amount), html("label", {}, log, "logarithmic"), html("span"), hint, whole);
  return { node: html("div", {}, bar, key, grid, more), draw, close: () => charts.forEach((each) => each.close()) };
}

export function scalarsView(page) {
  return overlayCharts(page, filterBox(page, "Filter tags"));
}
