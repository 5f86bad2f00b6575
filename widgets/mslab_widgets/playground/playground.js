// Controls whose values go to Python, and the picture that comes back.
import { fillSelect, halfWidth, html, keepKeys, onTyped } from "../common/dom.js";
import { lasting } from "../common/view.js";
import { tr } from "../common/translation.js";

const FRAME = 60; // milliseconds for each picture of a film
const REST = 400; // milliseconds without a change, after which the saved picture is drawn anew

// Each kind gives its nodes, and `show(value)`. It calls `change(value)` when it is touched.
// A third argument is the element that holds the picture.
export const KINDS = {
  Text({ width }, change) {
    const input = html("input", { type: "text", size: width, maxlength: 200, spellcheck: false });
    onTyped(input, () => change(input.value));
    return { nodes: [input], show: (value) => (input.value = value) };
  },
  Choice({ options, names }, change) {
    const list = html("select", {}, ...names.map((name) => html("option", {}, name)));
    list.oninput = () => change(options[list.selectedIndex]);
    return { nodes: [list], show: (value) => (list.selectedIndex = options.indexOf(value)) };
  },
  Position(_, change) {
    const list = html("select");
    list.oninput = () => change(list.selectedIndex);
    const show = (value, count = list.length) => fillSelect(list, [...Array(count).keys()], value);
    return { nodes: [list], show };
  },
  Slider({ options, names }, change) {
    const input = html("input", { type: "range", max: options.length - 1 });
    const longest = Math.max(...names.map((name) => name.length * (/[^\x00-\xff]/.test(name) ? 2 : 1)));
    const text = html("span", { style: `min-width: ${longest}ch`, "aria-hidden": true });
    const show = (value) => {
      input.value = options.indexOf(value);
      input.ariaValueText = text.textContent = names[options.indexOf(value)] ?? value;
    };
    input.oninput = () => {
      show(options[input.value]);
      change(options[input.value]);
    };
    return { nodes: [input, text], show };
  },
  Grid({ label, value }, change) {
    const box = (r, c) => html("input", { type: "text", maxlength: 12, "aria-label": `${label} ${r}, ${c}` });
    const boxes = value.map((line, r) => line.map((_, c) => box(r, c)));
    const grid = html("span", { class: "mslab-boxes", style: `--columns: ${value[0].length}` }, ...boxes.flat());
    onTyped(grid, () => change(boxes.map((line) => line.map((input) => halfWidth(input.value)))));
    grid.addEventListener("focusin", (event) => event.target.select());
    const show = (lines) => boxes.forEach((line, r) => line.forEach((input, c) => (input.value = lines[r][c])));
    return { nodes: [grid], show };
  },
};

function render({ model, el, setup: { controls, examples }, send, follow }) {
  const values = { ...model.get("shown").values };
  const bar = html("div", { class: "mslab-knobs" });
  const stage = html("div", { class: "mslab-scene", "aria-live": "polite" });
  const root = html("div", { class: "mslab mslab-playground" }, bar, stage);
  const views = {};
  let ticket = null; // one request at a time, so that a dragged slider builds up no queue
  let stale = false;
  let film = null;
  let timer, rest;

  function ask() {
    stale = ticket !== null;
    if (stale) return;
    ticket = Math.random();
    root.ariaBusy = true;
    send({ values: { ...values }, ticket });
  }

  function set(changes) {
    Object.assign(values, changes);
    for (const name in changes) views[name].show(values[name]);
    ask();
  }

  function run(next) {
    clearTimeout(timer);
    if (film) film.button.textContent = tr("Play");
    film = next;
    if (film) film.button.textContent = tr("Pause");
  }

  function advance() {
    const { name, options } = film;
    const at = (options.indexOf(values[name]) + 1) % options.length;
    if (at === options.length - 1) run(null);
    set({ [name]: options[at] });
  }

  function receive(shown) {
    stage.innerHTML = shown.picture; // made by drawing.py, which escapes all text
    // The page must not jump under the hand when a short message takes a picture's place.
    stage.style.minHeight = `${stage.offsetHeight}px`;
    for (const name in stale ? {} : shown.counts) views[name].show((values[name] = shown.values[name]), shown.counts[name]);
    const asked = ticket !== null;
    ticket = root.ariaBusy = null;
    clearTimeout(timer);
    if (stale) ask();
    else if (film) timer = setTimeout(advance, FRAME);
    if (asked) {
      clearTimeout(rest);
      rest = setTimeout(() => send({}), REST);
    }
  }

  for (const control of controls) {
    const { name, kind, label, options, playable } = control;
    const change = (value) => {
      values[name] = value;
      if (playable) run(null);
      ask();
    };
    views[name] = KINDS[kind](control, change, stage);
    views[name].show(values[name]);
    bar.append(html("label", { "data-name": name }, html("span", {}, label), ...views[name].nodes));
    if (!playable) continue;
    const button = bar.appendChild(html("button", { style: "min-width: 5em" }, tr("Play")));
    button.onclick = () => {
      run(film?.name === name ? null : { name, options, button });
      if (film) advance();
    };
  }
  const buttons = examples.map(([text, sets]) => html("button", { "data-sets": JSON.stringify(sets) }, text));
  if (buttons.length) bar.after(html("div", { class: "mslab-examples" }, tr("Try:"), ...buttons));
  keepKeys(root);
  root.onclick = (event) => {
    const sets = event.target.closest("[data-sets]")?.dataset.sets;
    if (sets) set(JSON.parse(sets));
  };

  el.append(root);
  follow("shown", receive);
  return () => {
    run(null);
    clearTimeout(rest);
  };
}

export default lasting(render);
