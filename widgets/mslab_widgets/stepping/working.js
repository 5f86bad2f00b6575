// The arithmetic behind one element of an output.
import { html } from "../common/dom.js";

function windowTable(rows, name) {
  const cell = (text) => (text === null ? html("td", { class: "mslab-padding" }, "pad") : html("td", {}, text));
  const lines = rows.map((row) => html("tr", {}, ...row.map(cell)));
  return html("div", {}, html("small", {}, name), html("table", { class: "mslab-numbers" }, ...lines));
}

function windowRow({ channel, input, weight, sum }) {
  const row = html("div", { class: "mslab-window" }, windowTable(input, `input, channel ${channel}`));
  if (weight) row.append("×", windowTable(weight, "weights"), `adds up to ${sum}`);
  return row;
}

function workingLine({ name, words, text, full, result }) {
  const unbroken = (sum) => sum.replaceAll(" × ", "\u00a0×\u00a0"); // a product stays on one line
  const sum = html("code", {}, unbroken(text), " = ", html("b", {}, result));
  const node = html("div", {}, html("div", { class: "mslab-words" }, words), sum);
  if (full !== text) {
    const all = html("button", { class: "mslab-link" }, "show every term");
    all.addEventListener("click", () => {
      sum.firstChild.replaceWith(unbroken(full));
      all.remove();
    });
    node.append(" ", all);
  }
  return [html("b", {}, name), node];
}

export function workingPanel({ element, result, lines, windows, more, note }, close) {
  const button = html("button", { class: "mslab-link", title: "Close (Esc)" }, "close");
  button.addEventListener("click", close);
  const heading = html("div", {}, "Where ", html("code", {}, `${element} = ${result}`), " came from");
  const node = html("section", { class: "mslab-working" }, html("header", {}, heading, button));
  node.append(html("div", { class: "mslab-lines" }, ...lines.flatMap(workingLine)));
  if (windows.length) {
    const rest = more ? [html("small", {}, `and ${more} more channels`)] : [];
    node.append(html("div", { class: "mslab-windows" }, ...windows.map(windowRow), ...rest));
  }
  if (note) node.append(html("p", {}, note));
  return node;
}
