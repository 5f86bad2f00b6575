// The arithmetic behind one element of an output.
import { html, prose, pushButton } from "../common/dom.js";
import { moveButtons } from "./panels.js";
import { tr } from "../common/translation.js";

function windowTable(rows, name) {
  const cell = (text) => (text === null ? html("td", { class: "mslab-padding" }, tr("pad")) : html("td", {}, text));
  const lines = rows.map((row) => html("tr", {}, row.map(cell)));
  return html("div", {}, html("small", {}, name), html("table", { class: "mslab-numbers" }, lines));
}

function windowRow({ channel, input, weight, sum }) {
  const product = weight && ["×", windowTable(weight, tr("weights")), tr("adds up to {sum}", { sum })];
  return html("div", { class: "mslab-window" }, windowTable(input, tr("input, channel {channel}", { channel })), product);
}

function workingLine({ name, words, text, full, result }) {
  const unbroken = (sum) => sum.replaceAll(" × ", "\u00a0×\u00a0"); // a product stays on one line
  const sum = html("code", {}, unbroken(text), " = ", html("b", {}, result));
  function showAll({ target }) {
    sum.firstChild.replaceWith(unbroken(full));
    target.remove();
  }
  const all = full !== text && [" ", pushButton(tr("show every term"), showAll, { class: "mslab-link" })];
  return [html("b", {}, name), html("div", {}, html("div", { class: "mslab-words" }, words), sum, all)];
}

export function workingPanel({ element, result, lines, windows, more, note, cards = [], moves = [] }, drawCard, request) {
  const close = () => request({ pick: null });
  const heading = html("div", {}, prose(tr("Where `{element} = {result}` came from", { element, result })));
  const rest = more > 0 && html("small", {}, tr("and {count} more channels", { count: more }));
  return html(
    "section",
    { class: "mslab-working" },
    html("header", {}, heading, html("span", {}, moveButtons(moves, request)), pushButton(tr("close"), close, { class: "mslab-link", title: tr("Close (Esc)") })),
    html("div", { class: "mslab-wrapped" }, cards.map((card) => drawCard(card, 270, 40))),
    html("div", { class: "mslab-lines" }, lines.map(workingLine)),
    windows.length > 0 && html("div", { class: "mslab-windows" }, windows.map(windowRow), rest),
    Boolean(note) && html("p", {}, note),
  );
}
