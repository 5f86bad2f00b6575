// A point to drag on a playground's picture. Its value is [x, y].
// Each change replaces the picture, so the stage holds the pointer, and a button the focus.
import { html } from "../common/dom.js";
import { KINDS } from "../playground/playground.js";
import { tr } from "../common/translation.js";

const NUDGES = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };

KINDS.Point = ({ label, reach, side }, change, stage) => {
  const help = tr("Drag it in the picture, or use the arrow keys.");
  const readout = html("button", { class: "mslab-point", role: "application" });
  const square = () => [...stage.querySelectorAll("[data-point]")].find((each) => each.dataset.point === label);
  const digits = Math.max(0, 2 - Math.floor(Math.log10(reach)));
  let at;
  let held = null; // the pointer that drags

  // The handle follows at once, and does not wait for Python or jump back to a late picture.
  function placeHandle() {
    const handle = square()?.querySelector(".mslab-handle");
    handle?.setAttribute("cx", (side / 2) * (1 + at[0] / reach));
    handle?.setAttribute("cy", (side / 2) * (1 - at[1] / reach));
  }
  new MutationObserver(placeHandle).observe(stage, { childList: true });

  function show(value) {
    at = value;
    readout.textContent = `(${at.map((x) => x.toFixed(digits)).join(", ")})`;
    readout.ariaLabel = `${label} ${readout.textContent}. ${help}`;
    placeHandle();
  }

  function move(to) {
    show(to.map((x) => Number(Math.min(Math.max(x, -reach), reach).toFixed(digits))));
    change(at);
  }

  function follow({ pointerId, clientX, clientY }) {
    if (pointerId !== held || !square()) return;
    const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(square().getScreenCTM().inverse());
    move([reach * ((2 * x) / side - 1), reach * (1 - (2 * y) / side)]);
  }

  stage.addEventListener("pointerdown", (event) => {
    if (event.button !== 0 || !event.isPrimary || !square()?.contains(event.target)) return;
    event.preventDefault(); // or the notebook's cell would take the focus
    stage.setPointerCapture((held = event.pointerId));
    readout.focus({ preventScroll: true });
    follow(event);
  });
  stage.addEventListener("pointermove", follow);
  stage.addEventListener("lostpointercapture", () => (held = null));
  readout.onkeydown = (event) => {
    if (!(event.key in NUDGES)) return;
    event.preventDefault();
    move(at.map((x, axis) => x + (NUDGES[event.key][axis] * reach) / 20));
  };
  return { nodes: [readout, html("small", {}, help)], show };
};
