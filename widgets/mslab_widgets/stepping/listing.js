// The learner's source, with the current line and expression marked.
import { html } from "../common/dom.js";
import { tr } from "../common/translation.js";

/** A line's coloured words, with the characters from `start` to `end` inside a mark. */
function markedWords(words, start, end) {
  const parts = [[], [], []];
  let at = 0;
  for (const [colour, text] of words) {
    const letters = [...text];
    const cuts = [0, start - at, end - at, letters.length].map((cut) => Math.max(0, cut));
    parts.forEach((part, i) => {
      const piece = letters.slice(cuts[i], cuts[i + 1]).join("");
      if (piece) part.push(colour ? html("span", { class: `mslab-${colour}` }, piece) : piece);
    });
    at += letters.length;
  }
  return [parts[0], parts[1].length > 0 && html("mark", {}, parts[1]), parts[2]];
}

/** Draw a listing into `box`. Lines in `reachable` call `runTo(line)` when they are clicked. */
export function drawListing(box, listing, span, reachable, runTo) {
  if (!listing) return box.replaceChildren(html("p", {}, tr("Python has no source to show for this step.")));
  const [first, start, last, end] = span;
  const rows = listing.lines.map((words, i) => {
    const line = listing.first + i;
    const here = line >= first && line <= last;
    const indent = words.map((word) => word[1]).join("").search(/\S|$/);
    const range = here ? [line === first ? start : indent, line === last ? end : Infinity] : [0, 0];
    const looks = { class: `mslab-row${here ? " mslab-here" : ""}`, "data-line": line };
    const link = reachable.has(line) && { class: `${looks.class} mslab-reachable`, title: tr("Run to this line"), onclick: () => runTo(line) };
    const gutter = html("span", { class: "mslab-gutter" }, line);
    return html("div", { ...looks, ...link }, gutter, html("span", {}, markedWords(words, ...range)));
  });
  box.replaceChildren(...rows);
  const row = rows[first - listing.first];
  const mark = row.querySelector("mark") ?? row;
  box.scrollLeft = Math.min(mark.offsetLeft - 40, mark.offsetLeft + mark.offsetWidth + 12 - box.clientWidth);
  const top = row.offsetTop - box.scrollTop;
  if (top < row.offsetHeight || top > box.clientHeight - 2 * row.offsetHeight) {
    box.scrollTop = row.offsetTop - box.clientHeight / 3;
  }
}
