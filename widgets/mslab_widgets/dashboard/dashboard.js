// The live view of training runs. It draws the frames that frame.py makes.
import { html, keepKeys, reveal } from "../common/dom.js";
import { controlBar } from "./controls.js";
import { readingAt } from "../common/curve.js";
import { runSwatch } from "../common/findings.js";
import { KernelLink } from "../common/link.js";
import { mountStepper } from "../stepping/stepping.js";
import { DASHBOARD_TABS } from "./tabs.js";
import { lasting } from "../common/view.js";

class DashboardPage {
  chosen = null; // the id of the run whose layers are shown; null follows the latest
  step = null; // likewise
  made = new Map();

  constructor(model) {
    this.link = new KernelLink(model, () => this.redraw());
    this.setup = this.link.setup;
    this.status = html("div", { class: "mslab-status" });
    this.bar = html("progress", { "aria-label": "Training progress" });
    this.controls = controlBar(this.act, () => this.openStepper());
    this.trouble = html("div", { class: "mslab-wrong", role: "alert" });
    this.legend = html("div", { class: "mslab-runs" });
    this.panel = html("div", { class: "mslab-charts", role: "tabpanel" });
    this.verdict = html("button", { class: "mslab-diagnosis" });
    this.verdict.onclick = () => this.open("doctor").focus();
    this.inside = html("div", { class: "mslab-inside" });
    const parts = [this.status, this.bar, this.controls.node, this.trouble, this.makeTabs(), this.legend, this.panel];
    const own = keepKeys(html("div", { class: "mslab-own" }, ...parts, this.makeSlider(), this.verdict));
    this.node = html("div", { class: "mslab mslab-dashboard" }, own, this.inside);
    this.open(this.setup.tab);
  }

  makeTabs() {
    const names = Object.keys(DASHBOARD_TABS).filter((name) => name !== "doctor" || this.setup.doctor || name === this.setup.tab);
    this.tabs = new Map(names.map((name) => [name, html("button", { role: "tab" }, name[0].toUpperCase() + name.slice(1))]));
    for (const [name, button] of this.tabs) button.onclick = () => this.open(name);
    const list = html("div", { class: "mslab-tabs", role: "tablist" }, ...this.tabs.values());
    list.onkeydown = (event) => {
      const move = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
      if (move) this.open(names.at((names.indexOf(this.tab) + move) % names.length)).focus();
    };
    return list;
  }

  makeSlider() {
    this.slider = html("input", { type: "range", min: 1, "aria-label": "Go back to an earlier step" });
    this.slider.oninput = () => {
      this.step = this.slider.value === this.slider.max ? null : Number(this.slider.value);
      this.redraw();
    };
    this.moment = html("output");
    return (this.past = html("div", { class: "mslab-past" }, html("span", {}, "Look back"), this.slider, this.moment));
  }

  open(name) {
    if (!this.made.has(name)) this.made.set(name, DASHBOARD_TABS[name]({ ...this.setup, redraw: () => this.redraw(), act: this.act }));
    this.tab = name;
    for (const [each, button] of this.tabs) {
      button.setAttribute("aria-selected", each === name);
      button.tabIndex = each === name ? 0 : -1;
    }
    this.panel.replaceChildren(...this.made.get(name).charts.map((chart) => chart.node));
    this.redraw();
    return this.tabs.get(name);
  }

  /** Ask the kernel, and show what it has against it. A `button` is busy until then. */
  act = async (request, button = html("button")) => {
    const text = button.textContent;
    Object.assign(button, { disabled: true, textContent: "Working… (this waits for any running cell)" });
    const answer = await this.link.ask(request);
    Object.assign(button, { disabled: false, textContent: text });
    this.trouble.textContent = answer.reply.trouble ?? "";
    return answer;
  };

  async openStepper() {
    const ask = (request) => this.link.ask({ do: "stepper", ask: request });
    const opening = await this.act({ do: "stepper", ask: {} });
    if (opening.reply.trouble) return;
    this.closeStepper();
    this.stepper = { step: this.link.runs.find((run) => run.id === this.link.current).step, unmount: mountStepper(this.inside, opening, ask) };
    this.inside.scrollIntoView({ block: "nearest" });
  }

  closeStepper() {
    this.stepper?.unmount();
    this.stepper = null;
  }

  redraw() {
    this.pending ??= requestAnimationFrame(() => {
      this.pending = null;
      if (this.link.runs.length) this.draw();
    });
  }

  draw() {
    const { runs, controls, current, kernel } = this.link;
    const latest = runs.find((run) => run.id === current) ?? runs.at(-1);
    const run = runs.find((each) => each.id === this.chosen) ?? latest;
    const paused = Boolean(controls?.paused && controls.waiting);
    if (this.step >= run.step) this.step = null;
    if (this.stepper && !(paused && this.stepper.step === latest.step)) this.closeStepper();

    Object.assign(this.node.dataset, { step: latest.step, state: paused ? "paused" : latest.state });
    const name = runs.length === 1 && run.name !== "run 1" ? `${run.name}: ` : "";
    this.status.textContent = name + (paused && run === latest ? "Paused · " : "") + run.status;
    this.bar.hidden = !controls || !latest.total;
    Object.assign(this.bar, { max: latest.total || 1, value: latest.step });
    this.controls.node.hidden = !controls || !kernel;
    if (controls) this.controls.draw(controls, latest.rate.coming ?? undefined);
    this.drawLegend(runs, run);

    this.past.hidden = this.tab === "doctor" || run.step < 2;
    this.slider.max = run.step;
    this.slider.value = this.step ?? run.step;
    this.moment.textContent = this.step ? `step ${this.step.toLocaleString("en")}: loss ${readingAt(run.loss, this.step)}` : "latest step";

    const findings = run.report?.findings;
    this.verdict.hidden = !findings || this.tab === "doctor" || (run.state === "training" && !paused);
    this.verdict.classList.toggle("mslab-wrong", Boolean(findings?.length));
    const more = findings?.length > 1 ? `, and ${findings.length - 1} more` : "";
    const clean = `Doctor: no problems found${run.report?.notes.length ? ". See its note →" : ""}`;
    this.verdict.textContent = findings?.length ? `Doctor: ${findings[0].title}${more}. See why →` : clean;

    const now = { runs, run, number: runs.indexOf(run), step: this.step };
    this.made.get(this.tab).draw({ ...now, latest: run === latest, mayAct: !controls || paused });
  }

  drawLegend(runs, chosen) {
    this.legend.hidden = runs.length < 2;
    const ids = String(runs.map((run) => run.id));
    if (this.legend.dataset.ids !== ids) {
      this.legend.dataset.ids = ids;
      const buttons = runs.map((run, number) => html("button", { title: "Show this run's layers" }, runSwatch(number), run.name));
      buttons.forEach((button, i) => (button.onclick = () => ((this.chosen = runs[i].id), this.redraw())));
      this.legend.replaceChildren(...buttons, this.link.more);
    }
    runs.forEach((run, i) => this.legend.children[i].setAttribute("aria-pressed", run === chosen));
  }

  close() {
    cancelAnimationFrame(this.pending);
    this.closeStepper();
    this.link.close();
    for (const { charts } of this.made.values()) charts.forEach((chart) => chart.close());
  }
}

function render({ model, el }) {
  const page = new DashboardPage(model);
  el.append(page.node);
  // Run All scrolls to the end of the notebook, where the training would go by unseen.
  const release = page.link.runs.at(-1)?.state === "training" ? reveal(page.node) : () => {};
  return () => {
    release();
    page.close();
  };
}

export default lasting(render);
