// The viewer of recorded runs: its tabs, and the requests that keep them up to date.
//
// A view is made once, from `{wish, refresh, keep, download, choose}`. It has its own choices in `wish`,
// calls `refresh` when they change (or `keep`, if it needs no new reply), and gives `{node, draw(data, reply)}`.
import { arrange, fillSelect, html, keepKeys, prose, rebuild, tabList } from "../common/dom.js";
import { graphView } from "./graph.js";
import { histogramsView, imagesView } from "./insight_steps.js";
import { profileView } from "./profile.js";
import { runsView } from "./runs.js";
import { scalarsView } from "./scalars.js";
import { tr, trCount } from "../common/translation.js";

const INSIGHT_VIEWS = {
  runs: runsView,
  scalars: scalarsView,
  histograms: histogramsView,
  images: imagesView,
  graph: graphView,
  profile: profileView,
};
const INSIGHT_LABELS = { runs: tr("Runs"), scalars: tr("Scalars"), histograms: tr("Histograms"), images: tr("Images"), graph: tr("Graph"), profile: tr("Profile") };
const FOLLOW_EVERY = 1500; // milliseconds

function howToRecord(folder) {
  const code = [
    "from mindspore.train import SummaryCollector",
    "",
    `collector = SummaryCollector(summary_dir=${JSON.stringify(`${folder}/run1`)})`,
    "model.train(epochs, dataset, callbacks=[collector])",
  ];
  return [
    html("h3", {}, tr("No runs yet")),
    html("p", {}, tr("To record one, give the training a SummaryCollector whose summary_dir is inside this folder:")),
    html("pre", {}, code.join("\n")),
    html("p", {}, tr("Give each run a folder of its own. It appears here by itself, while it trains.")),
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
    this.tabs = tabList(Object.keys(INSIGHT_VIEWS), INSIGHT_LABELS, (name) => this.open(name));
    this.runChoice = html("select", { "aria-label": tr("Run") });
    this.runChoice.onchange = () => ((this.#state.run = this.runChoice.value), this.refresh());
    this.runLabel = html("label", { hidden: "" }, tr("Run"), " ", this.runChoice);
    this.status = html("small", { role: "status" });
    this.head = html("div", { class: "mslab-insight-head" }, this.tabs.node, this.runLabel, this.status);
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
  }

  #select(name) {
    if (!this.#views.has(name)) {
      const wish = (this.#wishes[name] ??= {});
      const choose = (chosen) => ((this.#state.chosen = chosen), this.refresh());
      const view = INSIGHT_VIEWS[name]({ wish, choose, refresh: () => this.refresh(), keep: () => this.#keep(), download: (what) => this.#download(what) });
      this.#views.set(name, { ...view, wish });
    }
    this.#state.view = name;
    this.tabs.select(name);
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
      this.slow ??= setTimeout(() => this.#tell([tr("Waiting for an answer. In a notebook, it comes when the running cell ends.")]), 3000);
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
    const shown = sentences.length > 5 ? [...sentences.slice(0, 4), tr("And {count} more: see the marks in the table of runs.", { count: sentences.length - 4 })] : sentences;
    rebuild(this.notes, shown, () => shown.map((text) => html("p", {}, asCode ? prose(text) : text)));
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
    const count = trCount("{count} run in {folder}/", "{count} runs in {folder}/", runs.length, { folder: reply.folder });
    this.status.textContent = reply.waiting ? tr("{runs}, reading {count} more…", { runs: count, count: reply.waiting }) : count;

    const noRuns = !runs.length && !reply.alone;
    rebuild(this.nothing, [noRuns, data.empty], () => (noRuns ? howToRecord(reply.path) : data.empty && html("p", {}, prose(data.empty))));
    arrange(this.panel, [view.node]);
    const stale = data.trouble && view.run !== reply.run; // what it shows is another run's
    this.panel.hidden = Boolean(noRuns || data.empty || stale);
    if (this.panel.hidden || data.trouble) return;
    view.run = reply.run;
    view.draw(data, reply);
  }

  close() {
    clearInterval(this.timer);
    clearTimeout(this.slow);
    this.watcher.disconnect();
  }
}
