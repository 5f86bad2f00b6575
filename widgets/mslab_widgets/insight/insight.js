// The viewer of recorded runs: its tabs, and the requests that keep them up to date.
//
// A view is made once, from `{wish, refresh, keep, download, choose}`. It has its own choices in `wish`,
// calls `refresh` when they change (or `keep`, if it needs no new reply), and gives `{node, draw(data, reply), close()}`.
import { html, keepKeys, prose } from "../common/dom.js";
import { graphView } from "./graph.js";
import { histogramsView, imagesView } from "./insight_steps.js";
import { fillSelect } from "./insight_parts.js";
import { profileView } from "./profile.js";
import { runsView } from "./runs.js";
import { scalarsView } from "./scalars.js";

const INSIGHT_VIEWS = {
  runs: runsView,
  scalars: scalarsView,
  histograms: histogramsView,
  images: imagesView,
  graph: graphView,
  profile: profileView,
};
const FOLLOW_EVERY = 1500; // milliseconds

function howToRecord(folder) {
  const code = [
    "from mindspore.train import SummaryCollector",
    "",
    `collector = SummaryCollector(summary_dir=${JSON.stringify(`${folder}/run1`)})`,
    "model.train(epochs, dataset, callbacks=[collector])",
  ];
  return [
    html("h3", {}, "No runs yet"),
    html("p", {}, "To record one, give the training a SummaryCollector whose summary_dir is inside this folder:"),
    html("pre", {}, code.join("\n")),
    html("p", {}, "Give each run a folder of its own. It appears here by itself, while it trains."),
  ];
}

export class Insight {
  #views = new Map();
  #state = { view: "runs", chosen: null, run: null }; // null leaves the choice to the reader of the folder
  #wishes = {};
  #inSight = true;

  /** What is chosen is kept under `key` for as long as the browser's tab, so a reload finds it. */
  constructor(ask, key, opened = () => {}) {
    Object.assign(this, { ask, opened, key: `mslab-insight ${key}` });
    try {
      this.kept = JSON.parse(sessionStorage.getItem(this.key));
    } catch {} // the browser may allow no storage
    if (this.kept) [this.#state, this.#wishes] = [this.kept.state, this.kept.wishes];
    const names = Object.keys(INSIGHT_VIEWS);
    this.tabs = new Map(names.map((name) => [name, html("button", { role: "tab" }, name[0].toUpperCase() + name.slice(1))]));
    for (const [name, button] of this.tabs) button.onclick = () => this.open(name);
    const list = html("div", { class: "mslab-tabs", role: "tablist" }, ...this.tabs.values());
    list.onkeydown = ({ key }) => {
      const move = { ArrowLeft: -1, ArrowRight: 1 }[key];
      if (move) this.open(names.at((names.indexOf(this.#state.view) + move) % names.length)).focus();
    };
    this.runChoice = html("select", { "aria-label": "Run" });
    this.runChoice.onchange = () => this.#showRun(this.runChoice.value);
    this.runLabel = html("label", { hidden: "" }, "Run ", this.runChoice);
    this.status = html("small", { role: "status" });
    this.head = html("div", { class: "mslab-insight-head" }, list, this.runLabel, this.status);
    this.notes = html("div", { class: "mslab-troubles", role: "alert" });
    this.nothing = html("div", { class: "mslab-nothing" });
    this.panel = html("div", { role: "tabpanel" });
    const own = keepKeys(html("div", { class: "mslab-own" }, this.head, this.notes, this.nothing, this.panel));
    this.node = html("div", { class: "mslab mslab-insight" }, own);
    this.watcher = new IntersectionObserver((entries) => (this.#inSight = entries.at(-1).isIntersecting));
    this.watcher.observe(this.node);
    this.timer = setInterval(() => this.#inSight && !document.hidden && !this.busy && !this.head.hidden && this.refresh(true), FOLLOW_EVERY);
  }

  /** Start from a reply that came along with the page. */
  begin(reply) {
    this.head.hidden = Boolean(reply.alone);
    const { view } = this.#state;
    if (!this.kept) this.#state.run = reply.asked ?? null;
    this.#select(reply.view ?? "runs");
    this.#draw(reply);
    if (this.kept) this.open(view);
  }

  open(name) {
    this.#select(Object.hasOwn(INSIGHT_VIEWS, name) ? name : "runs");
    this.opened(this.#state.view);
    this.refresh();
    return this.tabs.get(this.#state.view);
  }

  #select(name) {
    if (!this.#views.has(name)) {
      const wish = (this.#wishes[name] ??= {});
      const choose = (chosen) => ((this.#state.chosen = chosen), this.refresh());
      const view = INSIGHT_VIEWS[name]({ wish, choose, refresh: () => this.refresh(), keep: () => this.#keep(), download: (what) => this.#download(what) });
      this.#views.set(name, { ...view, wish });
    }
    this.#state.view = name;
    for (const [each, button] of this.tabs) {
      button.setAttribute("aria-selected", each === name);
      button.tabIndex = each === name ? 0 : -1;
    }
  }

  #showRun(name) {
    this.#state.run = name;
    this.refresh();
  }

  #keep() {
    try {
      sessionStorage.setItem(this.key, JSON.stringify({ state: this.#state, wishes: this.#wishes }));
    } catch {}
  }

  #request() {
    return { ...this.#state, wish: this.#views.get(this.#state.view).wish };
  }

  /** One request is under way at a time, and changes made meanwhile go out together after it. */
  async refresh(quietly = false) {
    if (!quietly) {
      this.#keep();
      this.node.setAttribute("aria-busy", true);
      this.slow ??= setTimeout(() => this.#tell(["Waiting for an answer. In a notebook, it comes when the running cell ends."]), 3000);
    }
    if (this.busy) return void (this.again = true);
    Object.assign(this, { busy: true, again: false });
    const reply = await this.ask({ ...this.#request(), seen: quietly ? this.stamp : null });
    this.busy = false;
    if (!reply.same && (reply.view ?? this.#state.view) === this.#state.view) this.#draw(reply);
    if (this.again) return this.refresh();
    this.slow = void clearTimeout(this.slow);
    this.node.setAttribute("aria-busy", false);
    if (reply.waiting) this.refresh(true);
  }

  async #download(what) {
    const { name, text, trouble } = await this.ask({ ...this.#request(), download: what });
    if (trouble) return this.#tell([trouble]);
    const link = html("a", { download: name, href: URL.createObjectURL(new Blob([text])) });
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60000);
  }

  #tell(sentences, asCode = false) {
    const shown = sentences.length > 5 ? [...sentences.slice(0, 4), `And ${sentences.length - 4} more: see the marks in the table of runs.`] : sentences;
    if (this.notes.textContent === shown.join("")) return;
    this.notes.replaceChildren(...shown.map((text) => html("p", {}, ...(asCode ? prose(text) : [text]))));
  }

  #draw(reply) {
    this.stamp = reply.stamp;
    if (reply.trouble) return this.#tell([reply.trouble], true);
    const { data, runs = [] } = reply;
    const [view, several] = [this.#views.get(reply.view), ["runs", "scalars"].includes(reply.view)];
    const concerned = runs.filter(({ name }) => reply.view === "runs" || (several ? reply.chosen.includes(name) : name === reply.run));
    const problems = concerned.flatMap((run) => run.problems.map((text) => `${run.title}: ${text}`));
    this.#tell([data.trouble ?? [], reply.problems ?? [], problems].flat());

    this.runLabel.hidden = several || !runs.length;
    fillSelect(this.runChoice, runs.map((run) => [run.name, run.title]), this.again ? this.runChoice.value : reply.run);
    const count = `${runs.length.toLocaleString("en")} ${runs.length === 1 ? "run" : "runs"} in ${reply.folder}/`;
    this.status.textContent = reply.waiting ? `${count}, reading ${reply.waiting} more…` : count;

    const nothing = !runs.length && !reply.alone ? howToRecord(reply.path) : data.empty ? [html("p", {}, ...prose(data.empty))] : [];
    if (this.nothing.textContent !== nothing.map((part) => part.textContent).join("")) this.nothing.replaceChildren(...nothing);
    if (this.panel.firstChild !== view.node) this.panel.replaceChildren(view.node);
    const stale = data.trouble && view.run !== reply.run; // what it shows is another run's
    this.panel.hidden = Boolean(nothing.length || stale);
    if (this.panel.hidden || data.trouble) return;
    view.run = reply.run;
    view.draw(data, reply);
  }

  close() {
    clearInterval(this.timer);
    clearTimeout(this.slow);
    this.watcher.disconnect();
    for (const view of this.#views.values()) view.close();
  }
}
