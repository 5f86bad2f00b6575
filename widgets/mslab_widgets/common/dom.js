// Small helpers for building pages. Strings always become text nodes, never markup.

/** Replace the children of `node`. Lists are flattened, and what is false or missing is left out. */
export function refill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((child) => child !== false && child != null));
  return node;
}

/** An attribute that is a function, such as `onclick`, handles that event. */
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node[name] = value;
    else node.setAttribute(name, value);
  }
  return refill(node, children);
}

export function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export function pushButton(text, onclick, attributes = {}) {
  return html("button", { onclick, ...attributes }, text);
}

/**
 * Refill `node` with `make()`, unless it was last made from the same `facts`. So a redraw during
 * training closes no open list, and takes away neither the focus nor a selection.
 */
export function rebuild(node, facts, make = () => facts) {
  const text = JSON.stringify(facts);
  if (node.madeFrom !== text) refill(node, make());
  node.madeFrom = text;
}

/** Likewise, for `children` that are kept from one redraw to the next. */
export function arrange(node, children) {
  if (children.length !== node.children.length || children.some((child, i) => node.children[i] !== child)) refill(node, children);
}

/** `options` are names, or pairs of a value and its text. The first is chosen if `value` is not there. */
export function fillSelect(select, options, value = select.value) {
  const pairs = options.map((each) => (Array.isArray(each) ? each : [each, each]));
  rebuild(select, pairs, () => pairs.map(([each, text]) => html("option", { value: each }, text)));
  const index = Math.max(pairs.findIndex(([each]) => String(each) === String(value)), 0);
  if (select.selectedIndex !== index) select.selectedIndex = index;
}

/** A row of tabs. A click or an arrow key calls `open(name)`, and `select(name)` marks one. */
export function tabList(names, labels, open) {
  const tabs = new Map(names.map((name) => [name, pushButton(labels[name], () => open(name), { role: "tab" })]));
  let selected;
  function select(name) {
    selected = name;
    for (const [each, tab] of tabs) Object.assign(tab, { ariaSelected: each === name, tabIndex: each === name ? 0 : -1 });
    return tabs.get(name);
  }
  function onkeydown({ key }) {
    const move = { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (!move) return;
    open(names.at((names.indexOf(selected) + move) % names.length));
    tabs.get(selected).focus();
  }
  return { node: html("div", { class: "mslab-tabs", role: "tablist", onkeydown }, ...tabs.values()), select };
}

/** Text in which `backticks` mark code, as a list of nodes. */
export function prose(text) {
  return text.split("`").map((part, index) => (index % 2 ? html("code", {}, part) : part));
}

/**
 * Scroll `node` into view, and hold it there while the outputs above it arrive and push it about.
 * That takes 2 s, or up to 30 while it is `busy()`: JupyterLab may yet scroll back to the last cell.
 * The user's first touch ends this. Returns how to stop.
 */
export function reveal(node, busy) {
  const stopped = new AbortController();
  const stop = () => stopped.abort();
  let turns = 0;
  const timer = setInterval(() => {
    if (!node.isConnected) return;
    node.scrollIntoView({ block: "nearest" });
    if (++turns >= (busy() ? 300 : 20)) stop();
  }, 100);
  stopped.signal.addEventListener("abort", () => clearInterval(timer));
  for (const touch of ["wheel", "pointerdown", "keydown"]) {
    addEventListener(touch, stop, { capture: true, passive: true, signal: stopped.signal });
  }
  return stop;
}

/** JupyterLab would take plain keys for its own commands: X cuts the cell, and arrows leave it. */
export function keepKeys(node) {
  node.onkeydown = (event) => {
    const runs = event.key === "Enter" && event.shiftKey && !event.target.placeholder; // a field may want it
    if (!(event.ctrlKey || event.metaKey || runs || event.key === "Escape")) event.stopPropagation();
  };
  return node;
}

/** Whether an input method has this key or text. Safari sends the last Enter after `compositionend`, as key 229. */
export function composing(event) {
  return event.isComposing || event.keyCode === 229;
}

/** Like `oninput`, but an input method's unfinished text calls nothing. */
export function onTyped(node, changed) {
  node.oninput = (event) => composing(event) || changed();
  node.addEventListener("compositionend", () => changed());
}

/** A number that was typed in full-width characters, in plain ones. Any other text stays as it is. */
export function halfWidth(text) {
  const plain = text.replace(/[\u3000\uff01-\uff5e]/g, (wide) => wide.normalize("NFKC")).replaceAll("\u3002", ".");
  return /^[ -~]*$/.test(plain) ? plain : text;
}
