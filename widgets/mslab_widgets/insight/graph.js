// A network's graph, to zoom, drag, search and open. picture.py lays it out and draws it.
import { composing, html, onTyped, pushButton, rebuild, svg } from "../common/dom.js";
import { toolBar } from "./insight_parts.js";
import { tr } from "../common/translation.js";

const [SMALLEST_ZOOM, READABLE_ZOOM, LARGEST_ZOOM] = [0.02, 0.85, 4];

/** A window on `scene`, which the pointer drags and the wheel zooms. */
class Stage {
  place = { x: 0, y: 0, zoom: 1 };

  constructor(clicked) {
    this.scene = svg("g");
    this.node = html("div", { class: "mslab-graph-stage", tabindex: 0, "aria-label": tr("The graph") }, svg("svg", {}, this.scene));
    this.node.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    this.node.onpointerdown = (down) => {
      if (down.button) return;
      const from = { ...this.place };
      let dragged = false;
      this.node.setPointerCapture(down.pointerId);
      this.node.onpointermove = ({ clientX, clientY }) => {
        const [dx, dy] = [clientX - down.clientX, clientY - down.clientY];
        dragged ||= Math.hypot(dx, dy) > 4;
        if (dragged) this.move({ x: from.x + dx, y: from.y + dy });
      };
      this.node.onpointerup = this.node.onpointercancel = (event) => {
        this.node.onpointermove = this.node.onpointerup = null;
        if (!dragged && event.type === "pointerup") clicked(down.target);
      };
    };
  }

  #wheel(event) {
    // In a notebook the wheel scrolls the page, until the picture has been clicked.
    if (!event.ctrlKey && this.node.closest(".jp-Notebook") && !this.node.matches(":focus-within")) return;
    event.preventDefault();
    const { left, top } = this.node.getBoundingClientRect();
    const turn = Math.max(Math.min(event.deltaY * (event.deltaMode || event.ctrlKey ? 10 : 1), 120), -120);
    this.zoomBy(2 ** (-turn / 400), event.clientX - left, event.clientY - top);
  }

  move(change, byUser = true) {
    const { x, y, zoom } = Object.assign(this.place, change);
    this.scene.setAttribute("transform", `translate(${x} ${y}) scale(${zoom})`);
    this.touched = byUser;
  }

  zoomBy(factor, atX = this.node.clientWidth / 2, atY = this.node.clientHeight / 2) {
    const { x, y, zoom } = this.place;
    const ratio = Math.min(Math.max(zoom * factor, SMALLEST_ZOOM), LARGEST_ZOOM) / zoom;
    this.move({ zoom: zoom * ratio, x: atX + (x - atX) * ratio, y: atY + (y - atY) * ratio });
  }

  /** Show all of it, or its top if that would take a zoom below `least`. */
  fit({ width, height }, least) {
    const [across, down] = [this.node.clientWidth, this.node.clientHeight];
    const zoom = Math.max(Math.min((across - 16) / width, Math.max((down - 8) / height, least), 1.15), SMALLEST_ZOOM);
    this.move({ zoom, x: (across - width * zoom) / 2, y: Math.max((down - height * zoom) / 2, 4) }, least === 0);
  }

  /** Where the top middle of `box` is, in the window. */
  placeOf(box) {
    const [corner, { e, f }] = [this.node.getBoundingClientRect(), box.getScreenCTM()];
    return [e - corner.left, f - corner.top];
  }

  bring(box, [x, y]) {
    const [nowX, nowY] = this.placeOf(box);
    this.move({ x: this.place.x + x - nowX, y: this.place.y + y - nowY });
  }
}

function boxDetails({ title, kind, sections }, whole) {
  const lines = sections.flatMap(([heading, rows]) => [html("dt", {}, heading), ...rows.map((row) => html("dd", {}, row))]);
  const help = tr("Click a box to see its op, shapes, parameters and source line. + opens a cell. Drag to move, and scroll to zoom.");
  return [html("strong", {}, title), " ", html("small", {}, kind), ...(whole ? [html("p", {}, help)] : []), html("dl", {}, ...lines)];
}

export function graphView({ wish, refresh }) {
  let data, selected, anchor, lastClick, shownRun;
  const stage = new Stage((target) => {
    const key = target.closest(".mslab-box")?.dataset.key;
    const twice = key && lastClick?.key === key && performance.now() - lastClick.time < 400;
    const toggles = twice || target.closest(".mslab-toggle");
    lastClick = toggles ? null : { key, time: performance.now() };
    select(key);
    if (toggles) toggle(key);
  });
  const details = html("div", { class: "mslab-details", "aria-live": "polite" });
  const search = html("input", { type: "text", placeholder: tr("Search cells and ops"), "aria-label": tr("Search cells and ops") });
  const [matches, training] = [html("small"), html("input", { type: "checkbox" })];
  [search.value, training.checked] = [wish.find ?? "", Boolean(wish.training)];
  const trainingLabel = html("label", {}, training, tr("gradients and optimizer"));
  const boxOf = (key) => stage.scene.querySelector(`[data-key="${key}"]`);
  const change = (changes, then) => (Object.assign(wish, { nth: null, run: shownRun }, changes), (anchor = then), refresh());

  function select(key) {
    selected = key in data.about ? key : undefined;
    for (const each of stage.scene.querySelectorAll(".mslab-chosen")) each.classList.remove("mslab-chosen");
    for (const each of stage.scene.querySelectorAll(`[data-key="${selected}"], [data-from="${selected}"]`)) each.classList.add("mslab-chosen");
    rebuild(details, data.about[selected ?? 0], () => boxDetails(data.about[selected ?? 0], !selected));
  }

  function toggle(key) {
    if (!boxOf(key)?.hasAttribute("aria-expanded")) return;
    const others = data.open.filter((each) => each !== Number(key));
    change({ open: others.length < data.open.length ? others : [...others, Number(key)] }, { key, at: stage.placeOf(boxOf(key)) });
  }

  const find = (nth) => change({ find: search.value, nth, open: wish.nth === null ? data.open : wish.open }, "match");
  onTyped(search, () => find(0));
  search.onkeydown = (event) => event.key === "Enter" && !composing(event) && find(data.nth + (event.shiftKey ? -1 : 1));
  training.onchange = () => ((selected = undefined), change({ training: training.checked, open: null }, "fit"));
  stage.node.onkeydown = (event) => {
    const key = event.target.dataset.key;
    const [dx, dy] = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] }[event.key] ?? [];
    if (dx !== undefined) stage.move({ x: stage.place.x + 60 * dx, y: stage.place.y + 60 * dy });
    else if (key && ["Enter", " "].includes(event.key)) toggle(key);
    else return;
    event.preventDefault();
  };
  stage.node.addEventListener("focusin", ({ target }) => {
    if (!target.dataset.key || !target.matches(":focus-visible")) return;
    const [x, y] = stage.placeOf(target);
    select(target.dataset.key);
    if (y < 0 || y > stage.node.clientHeight - 30) stage.bring(target, [x, stage.node.clientHeight / 2]);
  });

  function draw(fresh, reply) {
    const another = !data || reply.run !== shownRun;
    const redrawn = fresh.svg !== data?.svg;
    const focused = stage.scene.contains(document.activeElement) && document.activeElement.dataset.key;
    [data, shownRun] = [fresh, reply.run];
    if (redrawn) stage.scene.innerHTML = data.svg; // made by drawing.tag, which escapes every text
    if (another) [selected, anchor] = [undefined, "fit"];
    if (wish.run !== shownRun) Object.assign(wish, { open: null, nth: null, run: shownRun });
    stage.node.style.height = `min(${Math.max(data.height + 8, 360)}px, var(--mslab-graph-stage, 680px))`;
    trainingLabel.hidden = !data.has_training;
    matches.textContent = !wish.find?.trim() ? "" : data.matches ? tr("{number} of {count} (Enter: next)", { number: data.nth + 1, count: data.matches }) : tr("nothing found");
    if (anchor === "fit" && (redrawn || another)) {
      stage.fit(data, READABLE_ZOOM);
    } else if (anchor === "match" && boxOf(data.match)) {
      stage.move({ zoom: Math.max(stage.place.zoom, READABLE_ZOOM) });
      const [x, y] = stage.placeOf(boxOf((selected = data.match)));
      const [across, down] = [stage.node.clientWidth, stage.node.clientHeight];
      if (y < 0 || y > down - 40 || x < 60 || x > across - 60) stage.bring(boxOf(data.match), [across / 2, down / 3]);
    } else if (redrawn && anchor?.key && boxOf(anchor.key)) {
      stage.bring(boxOf(anchor.key), anchor.at); // the cell opens where it was
    }
    if (redrawn) anchor = anchor === "match" && data.find !== wish.find ? anchor : null;
    if (focused) boxOf(focused)?.focus({ preventScroll: true });
    select(selected);
  }

  new ResizeObserver(() => data && !stage.touched && stage.fit(data, READABLE_ZOOM)).observe(stage.node);
  const bar = toolBar(
    search,
    matches,
    html("span"),
    trainingLabel,
    pushButton(tr("Open all"), () => change({ open: "all" }, "fit")),
    pushButton(tr("Close all"), () => change({ open: [] }, "fit")),
    pushButton("−", () => stage.zoomBy(0.8), { "aria-label": tr("Zoom out") }),
    pushButton("+", () => stage.zoomBy(1.25), { "aria-label": tr("Zoom in") }),
    pushButton(tr("Fit"), () => stage.fit(data, 0)),
  );
  return { node: html("div", {}, bar, html("div", { class: "mslab-graph" }, stage.node, details)), draw };
}
