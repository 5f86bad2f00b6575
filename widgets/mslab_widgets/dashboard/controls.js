// Pause, one step, stop, the learning rate and slow motion.
import { composing, halfWidth, html, pushButton, rebuild } from "../common/dom.js";
import { tr } from "../common/translation.js";

const SPEEDS = [[tr("full speed"), 0], [tr("10 steps a second"), 0.1], [tr("2 steps a second"), 0.5], [tr("a step in 2 seconds"), 2]];

/** `act(request)` asks the kernel. `draw` takes the state of the controls and the current rate. */
export function controlBar(act, openStepper) {
  let [paused, typing] = [false, false];
  const pause = pushButton(tr("Pause"), () => act({ do: paused ? "resume" : "pause" }), { class: "mslab-primary" });
  const step = pushButton(tr("One step"), () => act({ do: "step" }));
  const stop = pushButton(tr("Stop"), () => act({ do: "stop" }));
  const inside = pushButton(tr("Step through this batch"), openStepper);
  const rate = html("input", { type: "text", inputmode: "decimal", size: 8, title: tr("Type a rate, and press Enter") });
  rate.oninput = () => (typing = true);
  // Not `onchange`: JupyterLab swallows the Enter that would fire it.
  rate.addEventListener("keydown", (event) => event.key === "Enter" && !composing(event) && sendRate());
  rate.onblur = sendRate;
  function sendRate() {
    if (!typing) return;
    const typed = halfWidth(rate.value).trim().replace(",", ".");
    typing = false;
    act({ do: "rate", value: typed && Number.isFinite(Number(typed)) ? Number(typed) : rate.value });
  }
  const speed = html("select", { "aria-label": tr("Speed") }, ...SPEEDS.map(([text, value]) => html("option", { value }, text)));
  speed.onchange = () => act({ do: "delay", value: Number(speed.value) });
  const rateField = html("label", {}, tr("Learning rate"), " ", rate);
  const node = html("div", { class: "mslab-controls" }, pause, step, stop, inside, html("span"), rateField, speed);

  let delay;
  function draw(controls, now) {
    paused = controls.paused;
    rebuild(pause, paused ? tr("Resume") : tr("Pause"));
    inside.hidden = !paused;
    rateField.hidden = now === undefined;
    const shown = String(Number(now?.toPrecision(3)));
    if (!typing && rate.value !== shown && document.activeElement !== rate) rate.value = shown;
    if (delay !== controls.delay) speed.value = delay = controls.delay;
  }
  return { node, draw };
}
