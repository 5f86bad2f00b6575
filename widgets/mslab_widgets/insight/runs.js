// The table of runs, with their hyperparameters and results, above an overlay of the ticked ones.
import { fillSelect, html, pushButton, rebuild } from "../common/dom.js";
import { runSwatch, short } from "../common/axes.js";
import { wishing } from "./insight_parts.js";
import { overlayCharts } from "./scalars.js";
import { LANGUAGE, tr, trLater } from "../common/translation.js";

const MOST_COLUMNS = 24; // of each kind
const MOST_LEADING = 4; // settings before the results, which would else be pushed out of sight
const byName = new Intl.Collator("en", { numeric: true }).compare;
// What SummaryCollector records. Any other name is the user's own.
const COLLECTED = [
  trLater("learning rate"), trLater("batch size"), trLater("epochs"), trLater("steps per epoch"),
  trLater("network"), trLater("optimizer"), trLater("loss function"), trLater("loss"),
];

function columnTitle(name) {
  const words = name.replaceAll("_", " ");
  return COLLECTED.includes(words) ? tr(words) : words;
}

function cellText(value) {
  if (typeof value !== "number") return value ?? "";
  return Number.isInteger(value) && Math.abs(value) < 1e15 ? value.toLocaleString("en") : short(value);
}

/** A long name goes on in the next line, since its end may be what tells it from the others. */
function breakable(text) {
  return text.length <= 30 ? [text] : [html("span", { class: "mslab-long" }, ...text.split(/(?<=[/,])/).flatMap((part) => [part, html("wbr")]))];
}

function clockTime(seconds) {
  const when = { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
  return seconds ? new Date(seconds * 1000).toLocaleString(LANGUAGE, when) : "";
}

function runColumns(runs) {
  const of = (part) =>
    [...new Set(runs.flatMap((run) => Object.keys(run[part])))].map((name) => {
      const value = (run) => (Object.hasOwn(run[part], name) ? run[part][name] : undefined);
      const when = (run) => (part === "results" && Object.hasOwn(run.measured, name) ? [html("small", {}, " ", tr("at step {step}", { step: run.measured[name] }))] : []);
      return { id: `${part} ${name}`, title: columnTitle(name), value, when, part, same: new Set(runs.map(value)).size === 1 };
    });
  const settings = of("settings").sort((a, b) => a.same - b.same).slice(0, MOST_COLUMNS);
  const leading = settings.filter((column) => !column.same).slice(0, MOST_LEADING); // they explain the results
  return [
    { id: "run", title: tr("run"), value: (run) => run.title },
    ...leading,
    ...of("results").slice(0, MOST_COLUMNS),
    ...settings.filter((column) => !column.same && !leading.includes(column)),
    { id: "step", title: tr("steps"), value: (run) => run.step },
    { id: "began", title: tr("began"), value: (run) => run.began, text: clockTime },
    ...settings.filter((column) => column.same),
  ];
}

/** What is missing or NaN goes last, whichever way the column is sorted. */
function sortedRuns(runs, { value }, direction) {
  const rank = (each) => (typeof each === "number" ? 0 : [undefined, "NaN", "inf", "-inf"].includes(each) ? 2 : 1);
  return [...runs].sort((one, other) => {
    const [a, b] = [value(one), value(other)];
    return rank(a) - rank(b) || direction * (rank(a) ? byName(a ?? "", b ?? "") : a - b);
  });
}

export function runsView(page) {
  const tag = wishing(page, "tag", html("select", { "aria-label": tr("Tag") }));
  const overlay = overlayCharts(page, tag);
  const table = html("table", { class: "mslab-table" });
  let [order, runs, chosen] = [page.wish.order ?? { id: "began", direction: -1 }, [], []];

  function tick(names, on) {
    chosen = chosen.map((name) => (!on && names.includes(name) ? null : name));
    for (const name of on ? names.filter((each) => !chosen.includes(each)) : []) {
      chosen[chosen.includes(null) ? chosen.indexOf(null) : chosen.length] = name; // the others keep their colours
    }
    page.choose(chosen);
    drawTable();
  }

  function tickBox(names, about) {
    const box = html("input", { type: "checkbox", "aria-label": about });
    box.checked = names.every((name) => chosen.includes(name));
    box.onchange = () => tick(names, box.checked);
    return box;
  }

  function heading(column) {
    const direction = column.id === order.id ? order.direction : 0;
    const sort = () => ((order = page.wish.order = { id: column.id, direction: -direction || 1 }), page.keep(), drawTable());
    const button = pushButton(column.title + ["\u00a0▼", "", "\u00a0▲"][direction + 1], sort, { "aria-label": tr("Sort by {column}", { column: column.title }) });
    return html("th", { "aria-sort": ["descending", "none", "ascending"][direction + 1], class: column.look }, button);
  }

  function tableRow(run, [, ...columns]) {
    const colour = chosen.indexOf(run.name);
    const mark = run.problems.length ? [html("span", { class: "mslab-damaged", title: run.problems.join("\n") }, " ⚠")] : [];
    const cells = columns.map(({ value, text = cellText, look, when }) => html("td", { class: look, title: text === cellText ? (value(run) ?? "") : "" }, ...breakable(text(value(run))), ...(when?.(run) ?? [])));
    const first = html("td", {}, tickBox([run.name], tr("Show {run}", { run: run.title })), colour < 0 ? "" : runSwatch(colour));
    return html("tr", {}, first, html("th", { scope: "row" }, ...breakable(run.title), ...mark), ...cells);
  }

  function drawTable() {
    const focused = table.contains(document.activeElement) && document.activeElement.ariaLabel;
    rebuild(table, [runs, chosen, order], () => {
      const columns = runColumns(runs);
      for (const column of columns) {
        const numbers = !column.text && runs.some((run) => typeof column.value(run) === "number");
        column.look = [numbers && "mslab-amount", column.part === "results" && "mslab-result", column.part === "settings" && column.same && "mslab-faint"].filter(Boolean).join(" ");
      }
      const sorted = sortedRuns(runs, columns.find((column) => column.id === order.id) ?? columns[0], order.direction);
      const all = html("th", {}, tickBox(runs.map((run) => run.name), tr("Show all runs")));
      return [html("thead", {}, html("tr", {}, all, ...columns.map(heading))), html("tbody", {}, ...sorted.map((run) => tableRow(run, columns)))];
    });
    if (focused) [...table.querySelectorAll("[aria-label]")].find((each) => each.ariaLabel === focused)?.focus({ preventScroll: true });
  }

  let ticked = false; // from then on, the ticks here are newer than those in any reply
  table.onchange = () => (ticked = true);
  function draw(data, reply) {
    runs = reply.runs;
    if (!ticked) chosen = reply.chosen;
    drawTable();
    fillSelect(tag, data.tags, data.charts[0]?.tag ?? "");
    overlay.draw(data, reply);
  }
  return { node: html("div", {}, html("div", { class: "mslab-scroll" }, table), overlay.node), draw };
}
