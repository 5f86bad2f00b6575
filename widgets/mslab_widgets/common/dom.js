// Small helpers for building pages. Strings always become text nodes, never markup.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

export function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** Text in which `backticks` mark code, as a list of nodes. */
export function prose(text) {
  return text.split("`").map((part, index) => (index % 2 ? html("code", {}, part) : part));
}

/** Call `draw` now, and again when the model's `name` changes. Returns how to stop. */
export function follow(model, name, draw) {
  const redraw = () => draw(model.get(name));
  model.on(`change:${name}`, redraw);
  redraw();
  return () => model.off(`change:${name}`, redraw);
}

/**
 * Scroll `node` into view, and hold it there while the outputs above it arrive and push it about.
 * The user's first touch ends this. Returns how to stop.
 */
export function reveal(node) {
  const stopped = new AbortController();
  const stop = () => stopped.abort();
  let turns = 20;
  const timer = setInterval(() => {
    if (!node.isConnected) return;
    node.scrollIntoView({ block: "nearest" });
    if (--turns === 0) stop();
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
