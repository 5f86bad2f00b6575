// Controls that the viewer's tabs share. Each changes only what differs, so that a redraw during
// training does not close an open list or take the focus away.
import { html } from "../common/dom.js";
import { runSwatch } from "../common/findings.js";

/** Replace the children of `node` with `make()`, unless they were last made from the same `facts`. */
export function rebuild(node, facts, make) {
  const text = JSON.stringify(facts);
  if (node.madeFrom === text) return false;
  node.madeFrom = text;
  node.replaceChildren(...make());
  return true;
}

/** `options` are names, or pairs of a value and its text. */
export function fillSelect(select, options, value) {
  const pairs = options.map((each) => (Array.isArray(each) ? each : [each, each]));
  rebuild(select, pairs, () => pairs.map(([each, text]) => html("option", { value: each }, text)));
  if (select.value !== value) select.value = value;
}

export function pushButton(text, onclick, attributes = {}) {
  return Object.assign(html("button", attributes, text), { onclick });
}

/** A control that keeps its value in `wish[name]`. */
export function wishing({ wish, refresh }, name, control) {
  if (control.type === "text") control.value = wish[name] ?? "";
  control.oninput = () => {
    wish[name] = control.type === "checkbox" ? control.checked : control.value;
    refresh();
  };
  return control;
}

export function filterBox(page, placeholder) {
  return wishing(page, "filter", html("input", { type: "text", placeholder, "aria-label": placeholder }));
}

export function toolBar(...controls) {
  return html("div", { class: "mslab-controls" }, ...controls);
}

export function runKey(node, lines) {
  const facts = lines.map(({ run, name }) => [run, name]);
  rebuild(node, facts, () => facts.map(([run, name]) => html("span", {}, runSwatch(run), name)));
}

/** A slider over the steps that were recorded. At its end it follows the newest. */
export function stepSlider({ wish, refresh }) {
  const slider = html("input", { type: "range", min: 0, "aria-label": "Step" });
  const moment = html("output");
  let places = [];
  slider.oninput = () => {
    wish.step = slider.value === slider.max ? null : places[slider.value];
    refresh();
  };
  function draw({ steps, step }) {
    places = steps;
    slider.max = steps.length - 1;
    slider.value = steps.findLastIndex((each) => each <= (wish.step ?? Infinity));
    moment.textContent = `step ${step.toLocaleString("en")} of ${steps.at(-1).toLocaleString("en")}`;
  }
  return { node: html("div", { class: "mslab-past" }, html("span", {}, "Step"), slider, moment), draw };
}

/** Dragging across a chart calls `chosen(from, to)` in pixels, and a double click `reset()`. */
export function dragAcross(chart, chosen, reset) {
  const plot = chart.node.querySelector(".mslab-plot");
  const shade = html("div", { class: "mslab-range", hidden: "" });
  const across = (event) => event.clientX - plot.getBoundingClientRect().left;
  plot.append(shade);
  plot.classList.add("mslab-zoomable");
  plot.ondblclick = reset;
  plot.onpointerdown = (down) => {
    if (down.button) return;
    const [start, over] = [across(down), new AbortController()];
    const range = (event) => [start, across(event)].sort((a, b) => a - b);
    const listen = (type, handler) => addEventListener(type, handler, { signal: over.signal });
    const end = () => ((shade.hidden = true), over.abort());
    listen("pointermove", (event) => {
      const [from, to] = range(event);
      Object.assign(shade, { hidden: false, style: `left: ${from}px; width: ${to - from}px` });
    });
    listen("pointercancel", end);
    listen("pointerup", (event) => {
      end();
      const [from, to] = range(event);
      if (to - from > 6) chosen(from, to);
    });
  };
}
