// The live view of training runs. It draws the frames that frame.py makes.
import { html, keepKeys, pushButton, rebuild, reveal, tabList } from "../common/dom.js";
import { controlBar } from "./controls.js";
import { readingAt } from "../common/curve.js";
import { runSwatch } from "../common/axes.js";
import { verdictLine } from "./findings.js";
import { KernelLink } from "./link.js";
import { mountStepper } from "../stepping/stepping.js";
import { DASHBOARD_LABELS, DASHBOARD_TABS } from "./tabs.js";
import { lasting } from "../common/view.js";
import { tr } from "../common/translation.js";

class DashboardPage {
  chosen = null; // the id of the run whose layers are shown; null follows the latest
  step = null; // likewise
  made = new Map();

  constructor(line) {
    this.link = new KernelLink(line, () => this.redraw());
    this.setup = line.setup;
    const names = Object.keys(DASHBOARD_TABS).filter((name) => name !== "doctor" || this.setup.doctor || name === this.setup.tab);
    this.tabs = tabList(names, DASHBOARD_LABELS, (name) => this.open(name));
    this.status = html("div", { class: "mslab-status" });
    this.bar = html("progress", { "aria-label": tr("Training progress") });
    this.controls = controlBar(this.act, () => this.openStepper());
    this.trouble = html("div", { class: "mslab-wrong", role: "alert" });
    this.legend = html("div", { class: "mslab-runs" });
    this.panel = html("div", { class: "mslab-charts", role: "tabpanel" });
    this.verdict = pushButton("", () => this.open("doctor").focus(), { class: "mslab-diagnosis" });
    this.inside = html("div", { class: "mslab-inside" });
    const parts = [this.status, this.bar, this.controls.node, this.trouble, this.tabs.node, this.legend, this.panel];
    const own = keepKeys(html("div", { class: "mslab-own" }, ...parts, this.makeSlider(), this.verdict));
    this.node = html("div", { class: "mslab mslab-dashboard" }, own, this.inside);
    this.open(this.setup.tab);
  }

  makeSlider() {
    this.slider = html("input", { type: "range", min: 1, "aria-label": tr("Go back to an earlier step") });
    this.slider.oninput = () => {
      this.step = this.slider.value === this.slider.max ? null : Number(this.slider.value);
      this.redraw();
    };
    this.moment = html("output");
    return (this.past = html("div", { class: "mslab-past" }, html("span", {}, tr("Look back")), this.slider, this.moment));
  }

  open(name) {
    if (!this.made.has(name)) this.made.set(name, DASHBOARD_TABS[name]({ ...this.setup, redraw: () => this.redraw(), act: this.act }));
    this.tab = name;
    this.panel.replaceChildren(...this.made.get(name).charts.map((chart) => chart.node));
    this.redraw();
    return this.tabs.select(name);
  }

  /** Ask the kernel, and show what it has against it. A `button` is busy until then. */
  act = async (request, button = html("button")) => {
    const text = button.textContent;
    Object.assign(button, { disabled: true, textContent: tr("Working… (this waits for any running cell)") });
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
    const { runs, controls, current, line } = this.link;
    const latest = runs.find((run) => run.id === current) ?? runs.at(-1);
    const run = runs.find((each) => each.id === this.chosen) ?? latest;
    const paused = Boolean(controls?.paused && controls.waiting);
    if (this.step >= run.step) this.step = null;
    if (this.stepper && !(paused && this.stepper.step === latest.step)) this.closeStepper();

    Object.assign(this.node.dataset, { step: latest.step, state: paused ? "paused" : latest.state });
    const name = runs.length === 1 && run.name !== "run 1" ? `${run.name}: ` : "";
    this.status.textContent = name + (paused && run === latest ? tr("Paused") + " · " : "") + run.status;
    this.bar.hidden = !controls || !latest.total;
    Object.assign(this.bar, { max: latest.total || 1, value: latest.step });
    this.controls.node.hidden = !controls || !line.steerable;
    if (controls) this.controls.draw(controls, latest.rate.coming ?? undefined);
    this.drawLegend(runs, run);

    this.past.hidden = this.tab === "doctor" || run.step < 2;
    this.slider.max = run.step;
    this.slider.value = this.step ?? run.step;
    this.moment.textContent = this.step ? tr("step {step}: loss {loss}", { step: this.step, loss: readingAt(run.loss, this.step) }) : tr("latest step");

    const findings = run.report?.findings;
    this.verdict.hidden = !findings || this.tab === "doctor" || (run.state === "training" && !paused);
    this.verdict.classList.toggle("mslab-wrong", Boolean(findings?.length));
    this.verdict.textContent = run.report ? verdictLine(run.report) : "";

    const now = { runs, run, number: runs.indexOf(run), step: this.step };
    this.made.get(this.tab).draw({ ...now, latest: run === latest, mayAct: !controls || paused });
  }

  drawLegend(runs, chosen) {
    this.legend.hidden = runs.length < 2;
    const choose = (run) => ((this.chosen = run.id), this.redraw());
    const entry = (run, number) => pushButton([runSwatch(number), run.name], () => choose(run), { title: tr("Show this run's layers") });
    rebuild(this.legend, runs.map((run) => run.id), () => [runs.map(entry), this.link.more]);
    runs.forEach((run, i) => this.legend.children[i].setAttribute("aria-pressed", run === chosen));
  }
}

function render(line) {
  const page = new DashboardPage(line);
  line.el.append(page.node);
  // Run All scrolls to the end of the notebook, where the training would go by unseen.
  const training = () => page.link.runs.at(-1)?.state === "training";
  const release = training() ? reveal(page.node, training) : () => {};
  return () => {
    release();
    cancelAnimationFrame(page.pending);
    page.closeStepper();
  };
}

export default lasting(render);
