// The stepper's page. It knows nothing of widgets: `ask(request)` promises `{reply, buffers}`.
import { fillSelect, html, keepKeys, prose, pushButton, refill } from "../common/dom.js";
import { drawListing } from "./listing.js";
import { sequencePanel } from "./panels.js";
import { paletteOf, tensorCard } from "./tensor.js";
import { workingPanel } from "./working.js";
import { tr, trLater } from "../common/translation.js";

const MOVES = [
  ["back", tr("◂ Back"), "ArrowLeft", tr("Go one step back (←)")],
  ["step", tr("Step ▸"), "ArrowRight", tr("Go to the next thing that your code does (→)")],
  ["into", tr("Into"), "ArrowDown", tr("Step into this layer or call, down to single ops (↓)")],
  ["over", tr("Over"), "n", tr("Step over this call, skipping what happens inside it (N)")],
  ["out", tr("Out"), "ArrowUp", tr("Step out of the call that you are in (↑)")],
];

class StepperPage {
  constructor(opening, ask) {
    Object.assign(this, opening.reply.outline, { ask, shown: opening });
    this.want = this.start;
    this.majors = this.stops.flatMap((stop, at) => (stop.minor ? [] : [at]));
    this.build();
  }

  build() {
    const part = (name, tag = "div") => (this[name] = html(tag, { class: `mslab-${name}` }));
    this.buttons = MOVES.map(([move, text, , title]) =>
      pushButton(text, () => this.go(this.stop[move]), { title, "data-move": move }),
    );
    this.slider = html("input", { type: "range", max: this.majors.length - 1, "aria-label": tr("Step") });
    this.slider.oninput = () => this.go(this.majors[this.slider.value]);
    const forwards = this.majors.filter((at) => at < this.forward).length;
    const share = (100 * (forwards - 0.5)) / Math.max(1, this.majors.length - 1);
    const phase = (text, at, title) => pushButton(text, () => this.go(at), { class: "mslab-link", title });
    const backward = this.forward < this.stops.length && phase(tr("backward"), this.forward, tr("Go to the start of the backward pass"));
    const phases = html("div", {}, phase(tr("forward"), 0, tr("Go to the start of the forward pass")), backward);
    const timeline = html("div", { class: "mslab-timeline", style: `--forward: ${share}%` }, this.slider, phases);
    const flag = ({ kind, text, button, to }) =>
      html("div", { class: "mslab-flag", "data-kind": kind }, html("span", {}, prose(text)), to && pushButton(button, () => this.go(to.at, to)));
    const pane = (title, body) => html("div", { class: "mslab-pane" }, title, body);
    const source = pane(part("file", "header"), part("listing"));
    const variables = pane(html("header", {}, tr("Variables")), part("variables"));
    const legend = Object.entries({ blue: tr("positive"), orange: tr("negative"), broken: tr("NaN or infinite") }).flatMap(
      ([tone, meaning]) => [html("i", { style: `background: var(--mslab-${tone})` }), meaning],
    );
    // JupyterLab's own keys would otherwise move to another cell.
    const keys = { tabindex: 0, role: "group", "aria-label": tr("Stepper") };
    this.node = html(
      "div",
      { class: "mslab mslab-stepper", ...keys },
      html("div", { class: "mslab-toolbar" }, ...this.buttons, timeline, part("count", "span")),
      this.flags.map(flag),
      html("div", { class: "mslab-panes" }, source, variables),
      html("div", { class: "mslab-heading" }, part("title"), this.chooser("sample", tr("sample")), this.chooser("channel", tr("channel"))),
      part("sentence", "p"),
      part("stage"),
      html("footer", {}, html("span", {}, ...legend), tr("Keys: → step · ← back · ↓ into · N over · ↑ out")),
    );
    this.title.setAttribute("aria-live", "polite");
    const lines = Math.max(5, ...this.listings.map((listing) => listing.lines.length));
    this.node.style.setProperty("--lines", Math.min(9, lines));
    keepKeys(this.node).addEventListener("keydown", (event) => this.press(event));
  }

  chooser(name, label) {
    const select = (this[name] = html("select", { "data-choice": name }));
    select.onchange = () => this.request({ [name]: select.value === "all" ? null : Number(select.value), pick: null });
    return html("label", {}, `${label} `, select);
  }

  get stop() {
    return this.stops[this.want.at];
  }

  press(event) {
    if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("select")) return;
    const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
    const move = MOVES.find((each) => each[2] === key);
    const ends = { Home: 0, End: this.majors.at(-1) };
    if (move) this.go(this.stop[move[0]]);
    else if (key in ends) this.go(ends[key]);
    else if (key === "Escape") this.request({ pick: null, variable: "" });
    else return;
    event.preventDefault();
    event.stopPropagation();
  }

  go(at, choices = {}) {
    if (at === null) return;
    this.request({ ...choices, at, pick: null, variable: "" });
    this.drawPosition();
  }

  runTo(line) {
    const { at } = this.want;
    const there = (i) => this.stops[i].listing === this.stop.listing && this.stops[i].span[0] === line;
    const arrivals = this.majors.filter((i, n) => there(i) && !(n && there(this.majors[n - 1])));
    const samePass = arrivals.filter((i) => i < this.forward === at < this.forward);
    const choices = samePass.length ? samePass : arrivals;
    this.go(choices.find((i) => i > at) ?? choices[0]);
  }

  /** One request is under way at a time. Whatever is wanted meanwhile waits, and the last wins. */
  async request(changes) {
    this.want = { ...this.want, ...changes };
    if (this.asking) return;
    this.asking = true;
    const slow = setTimeout(() => {
      this.node.classList.add("mslab-waiting");
      this.sentence.textContent =
        tr("Waiting for the kernel. If a cell is running, this goes on when it ends. After a restart, run this cell again.");
    }, 1500);
    for (let asked; asked !== this.want; ) {
      asked = this.want;
      const answer = await this.ask(asked);
      this.node.classList.remove("mslab-waiting");
      clearTimeout(slow);
      if (answer.reply.trouble) this.sentence.textContent = tr("This cannot be shown. {reason}", { reason: answer.reply.trouble });
      else this.drawStop(answer);
    }
    this.asking = false;
  }

  /** What the outline alone can show, without waiting for the kernel. */
  drawPosition() {
    const { stop, want } = this;
    const step = this.majors.findLastIndex((at) => at <= want.at);
    MOVES.forEach(([move], i) => this.buttons[i].setAttribute("aria-disabled", stop[move] === null));
    this.slider.value = step;
    this.count.textContent = tr("{number} of {count}", { number: step + 1, count: this.majors.length });
    this.node.dataset.pass = want.at < this.forward ? "forward" : "backward";
    const listing = this.listings[stop.listing];
    const here = this.majors.map((at) => this.stops[at]).filter((each) => listing && each.listing === stop.listing);
    this.file.replaceChildren(listing?.name ?? tr("Source"), html("span", {}, tr("click a line to run to it")));
    drawListing(this.listing, listing, stop.span, new Set(here.map((each) => each.span[0])), (line) => this.runTo(line));
  }

  drawStop(answer = this.shown) {
    const { reply } = (this.shown = answer);
    const hadFocus = this.node.contains(document.activeElement);
    const choice = document.activeElement?.dataset.choice;
    const pickedFrom = [...this.stage.querySelectorAll(".mslab-pickable")].indexOf(document.activeElement);
    const crumbs = reply.trail.map(({ text, at }) => [pushButton(text, () => this.go(at), { class: "mslab-link" }), " › "]);
    const pass = html("span", { class: "mslab-pass" }, reply.at < this.forward ? tr("forward") : tr("backward"));
    refill(this.title, pass, crumbs, html("b", {}, reply.title), html("small", {}, reply.detail));
    this.title.title = reply.detail;
    const pickable = reply.columns.some(({ cards }) => cards.some((card) => "output" in card));
    const hint = pickable && !reply.working && reply.at > 0 ? tr("Click the output to see where a number came from.") : "";
    this.sentence.replaceChildren(...prose(reply.sentence), " ", html("span", {}, hint));
    this.variables.replaceChildren(...reply.variables.map((each) => this.variableRow(each)));
    this.drawChoices(this.sample, reply.samples, [], this.want.sample ?? 0);
    this.drawChoices(this.channel, reply.channels, [trLater("all")], this.want.channel ?? "all");
    const drawCard = this.cardDrawer(answer.buffers);
    const request = (changes) => this.request(changes);
    const working = reply.working && workingPanel(reply.working, drawCard, request);
    const panels = reply.panels.map((panel) => sequencePanel(panel, this.room, drawCard, request));
    const after = reply.working?.after;
    panels.splice(reply.panels.findIndex(({ name }) => after && name === after) + 1, 0, working);
    refill(this.stage, reply.error && html("div", { class: "mslab-error" }, reply.error), this.columns(reply, drawCard), panels);
    if (hadFocus && !this.node.contains(document.activeElement)) {
      const picture = this.byKeyboard && reply.working && this.stage.querySelectorAll(".mslab-pickable")[pickedFrom];
      const again = [...this.stage.querySelectorAll("[data-choice]")].find((each) => each.dataset.choice === choice);
      (again || picture || this.node).focus({ preventScroll: true });
    }
    if (reply.working) this.stage.querySelector(".mslab-lines").scrollIntoView({ block: "nearest" });
    this.node.dataset.at = reply.at;
  }

  drawChoices(select, count, first, chosen) {
    const options = [...first, ...Array(Math.min(count, 4096)).keys()];
    fillSelect(select, options.map((each) => [each, tr(String(each))]), options.includes(chosen) ? chosen : (first[0] ?? count - 1));
    select.parentNode.hidden = count < 2;
  }

  variableRow({ name, text, tensor }) {
    const open = this.want.variable === name;
    const words = [html("b", {}, name), html("span", {}, text)];
    if (!tensor) return html("div", { title: text }, words);
    return pushButton(words, () => this.request({ variable: open ? "" : name }), { title: tr("Show this tensor"), "aria-pressed": open });
  }

  get room() {
    return (this.node.clientWidth || 860) - 36;
  }

  cardDrawer(buffers) {
    const colours = paletteOf(this.node);
    return (card, width, height) => {
      const pick = (flat, byKeyboard) => {
        this.byKeyboard = byKeyboard;
        this.request({ pick: [card.output, flat] });
      };
      return tensorCard(card, buffers, { width, height, colours, pick });
    };
  }

  columns(reply, drawCard) {
    const width = Math.max(150, Math.min(340, this.room / reply.columns.length - 22));
    const nodes = reply.columns.flatMap(({ cards, arrow, aside, more }) => {
      const height = cards.length > 1 ? 110 : 210;
      const drawn = cards.map((card) => drawCard(card, width, height));
      if (more) drawn.push(html("small", {}, tr("and {count} more", { count: more })));
      const column = html("div", { class: aside ? "mslab-aside" : "", style: `max-width: ${width + 4}px` }, ...drawn);
      return arrow ? [html("span", { class: "mslab-arrow" }, "→"), column] : [column];
    });
    return html("div", { class: "mslab-columns" }, ...nodes);
  }
}

/** Put a stepper into `parent`. Returns how to remove it. */
export function mountStepper(parent, opening, ask) {
  const page = new StepperPage(opening, ask);
  parent.append(page.node);
  const redraw = () => {
    page.drawPosition();
    page.drawStop();
  };
  let width;
  const resized = new ResizeObserver(() => {
    if (width !== page.node.clientWidth) requestAnimationFrame(redraw);
    width = page.node.clientWidth;
  });
  const themed = new MutationObserver(redraw);
  resized.observe(page.node);
  themed.observe(document.body, { attributeFilter: ["data-jp-theme-light"] });
  document.fonts.addEventListener("loadingdone", redraw); // a canvas does not wait for its font
  redraw();
  return () => {
    document.fonts.removeEventListener("loadingdone", redraw);
    resized.disconnect();
    themed.disconnect();
    page.node.remove();
  };
}
