// Controls that the viewer's tabs share.
import { html, onTyped } from "../common/dom.js";
import { tr } from "../common/translation.js";

/** A control that keeps its value in `wish[name]`. */
export function wishing({ wish, refresh }, name, control) {
  if (control.type === "text") control.value = wish[name] ?? "";
  onTyped(control, () => {
    wish[name] = control.type === "checkbox" ? control.checked : control.value;
    refresh();
  });
  return control;
}

export function filterBox(page, placeholder) {
  return wishing(page, "filter", html("input", { type: "text", placeholder, "aria-label": placeholder }));
}

export function toolBar(...controls) {
  return html("div", { class: "mslab-controls" }, ...controls);
}

/** A slider over the steps that were recorded. At its end it follows the newest. */
export function stepSlider({ wish, refresh }) {
  const slider = html("input", { type: "range", min: 0, "aria-label": tr("Step") });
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
    moment.textContent = tr("step {step} of {last}", { step, last: steps.at(-1) });
  }
  return { node: html("div", { class: "mslab-past" }, html("span", {}, tr("Step")), slider, moment), draw };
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
