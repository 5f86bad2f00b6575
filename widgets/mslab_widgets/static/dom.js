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
