// A playground's pad to draw on. Its value is a list of strokes, each a list of [x, y].
import { html, svg } from "../common/dom.js";
import { KINDS } from "../playground/playground.js";
import { sentences, tr } from "../common/translation.js";

const PAD = 224;
const ARROWS = { ArrowLeft: [-14, 0], ArrowRight: [14, 0], ArrowUp: [0, -14], ArrowDown: [0, 14] };

KINDS.Sketch = (_control, change) => {
  const help = tr("Keys: arrows move, Space lowers or lifts the pen, Delete clears.");
  const ink = svg("path", { class: "mslab-ink" });
  const nib = svg("circle", { class: "mslab-nib", r: 9, cx: PAD / 2, cy: PAD / 2 });
  const pad = svg("svg", { class: "mslab-pad", viewBox: `0 0 ${PAD} ${PAD}`, tabindex: 0, role: "application", "aria-label": sentences(tr("A pad to draw on."), help) }, ink, nib);
  let strokes = [];
  let example = false; // the first touch wipes an example away
  let down = false;
  let at = [PAD / 2, PAD / 2];

  const paint = () => ink.setAttribute("d", strokes.map((points) => `M${points[0]}L${points.join(" ")}`).join(""));
  const changed = () => {
    paint();
    change(strokes);
  };

  function move(to) {
    at = to.map((value) => Math.round(Math.min(Math.max(value, 0), PAD)));
    nib.setAttribute("cx", at[0]);
    nib.setAttribute("cy", at[1]);
    if (!down) return;
    strokes.at(-1).push(at);
    changed();
  }

  function lower() {
    strokes = [...(example ? [] : strokes), [at]];
    [example, down] = [false, true];
    changed();
  }

  function follow(event) {
    const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(pad.getScreenCTM().inverse());
    move([x, y]);
  }

  pad.onpointerdown = (event) => {
    if (event.button !== 0 || !event.isPrimary) return;
    pad.setPointerCapture(event.pointerId);
    down = false;
    follow(event);
    lower();
  };
  pad.onpointermove = (event) => pad.hasPointerCapture(event.pointerId) && follow(event);
  pad.onpointerup = pad.onpointercancel = () => (down = false);
  pad.onkeydown = (event) => {
    if (event.key in ARROWS) move(at.map((value, axis) => value + ARROWS[event.key][axis]));
    else if (event.key === " ") down ? (down = false) : lower();
    else if (event.key === "Delete" || event.key === "Backspace") {
      [strokes, down] = [[], false];
      changed();
    } else return;
    event.preventDefault();
    event.stopPropagation();
  };

  const show = (value) => {
    [strokes, example, down] = [value, true, false];
    paint();
  };
  return { nodes: [pad, html("small", {}, help)], show };
};
