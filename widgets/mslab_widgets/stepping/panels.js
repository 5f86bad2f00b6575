// A panel below the tensors: attention, a recurrent layer through time, or the likeliest tokens.
import { html, pushButton } from "../common/dom.js";
import { tr } from "../common/translation.js";

function panelChoice({ key, label, options, chosen }, request) {
  const onchange = ({ target }) => request({ [key]: target.selectedIndex, pick: null });
  const select = html("select", { "data-choice": key, onchange }, options.map((text) => html("option", {}, text)));
  select.selectedIndex = chosen;
  return options.length > 1 && html("label", {}, `${label} `, select);
}

export function moveButtons(moves, request) {
  return moves.map(({ text, pick }) => pushButton(text, () => pick && request({ pick }), { "data-choice": text, "aria-disabled": !pick }));
}

function guessTable(rows) {
  const cell = ({ text, note, share }, kind = "") => {
    const tint = `linear-gradient(to right, color-mix(in srgb, var(--mslab-blue) 35%, transparent) ${100 * share}%, transparent 0)`;
    return html("td", { class: kind, style: `background: ${tint}` }, html("span", {}, text), html("small", {}, note));
  };
  const row = ({ head, cells, label }) =>
    html("tr", {}, html("th", {}, head, " →"), cells.map((each) => cell(each)), label && [html("th", {}, tr("label")), cell(label)]);
  return html("div", { class: "mslab-guesses" }, html("table", {}, rows.map(row)));
}

/** `drawCard(card, width, height)` gives a card's node, and `request(changes)` asks for another view. */
export function sequencePanel({ title, sentence, choices = [], moves = [], cards = [], table }, room, drawCard, request) {
  const width = Math.max(130, Math.min(470, room / cards.length - 20));
  return html(
    "section",
    { class: "mslab-panel" },
    html("header", {}, html("b", {}, title), choices.map((each) => panelChoice(each, request)), moveButtons(moves, request)),
    html("p", {}, sentence),
    table && guessTable(table),
    html("div", { class: "mslab-wrapped" }, cards.map((card) => drawCard(card, width, cards.length > 2 ? 200 : 300))),
  );
}
