// Training jobs: a form, their table, and the log and the loss of the chosen one.
import { arrange, composing, halfWidth, html, keepKeys, pushButton, rebuild } from "../common/dom.js";
import { curveChart } from "../common/curve.js";
import { lasting } from "../common/view.js";
import { tr } from "../common/translation.js";

const JOB_FIELDS = {
  code_dir: [tr("Code folder"), tr("a folder, s3://… or obs://…")],
  boot_file: [tr("Boot file"), "train.py"],
  time_limit: [tr("Time limit"), tr("none, or such as 10m")],
  data_url: [tr("Data URL"), tr("where the data lies")],
  train_url: [tr("Train URL"), tr("where the results go")],
  scheduler: [tr("Dask scheduler"), tr("none: this computer")],
  hyperparameters: [tr("Hyperparameters"), tr("name=value, one on each line")],
};
const JOB_SIGNS = { queued: "○", running: "▶\ufe0e", succeeded: "✓", failed: "✗", cancelled: "⊘" };
const JOB_STATES = { queued: tr("queued"), running: tr("running"), succeeded: tr("succeeded"), failed: tr("failed"), cancelled: tr("cancelled") };

/** A line breaks between them, and not at their hyphens. */
function setWords(node, words) {
  rebuild(node, words, () => words.flatMap((word) => [" ", html("code", {}, word)]).slice(1));
}

/** The second click of a double click asks for nothing, whatever has come under the pointer. */
function singleClicks(event) {
  if (event.detail < 2 || !event.target.closest("button, tr")) return;
  event.preventDefault();
  event.stopPropagation();
}

function jobForm(values, ask) {
  const fields = Object.entries(JOB_FIELDS).map(([name, [title, placeholder]]) => {
    const looks = { name, placeholder, spellcheck: "false", autocomplete: "off" };
    const box = name === "hyperparameters" ? html("textarea", looks) : html("input", { type: "text", ...looks });
    box.value = values[name];
    return html("label", {}, title, box);
  });
  const button = html("button", { class: "mslab-primary" }, tr("Submit"));
  const form = html("form", {}, ...fields, button);
  form.elements.hyperparameters.onkeydown = (event) => {
    if (event.key !== "Enter" || composing(event)) return;
    event.preventDefault(); // JupyterLab lets no text area in a cell break its own lines
    const box = event.target;
    box.setRangeText("\n", box.selectionStart, box.selectionEnd, "end");
  };
  form.onsubmit = (event) => {
    event.preventDefault();
    const typed = Object.fromEntries(new FormData(form));
    for (const name of ["time_limit", "hyperparameters"]) typed[name] = typed[name].replace(/.+/g, halfWidth);
    ask({ do: "submit", form: typed }, button);
  };
  return form;
}

/**
 * A row lasts as long as its job, so that its buttons keep the focus while it changes. Resubmit
 * never appears where Cancel was, since the job may end just as one clicks.
 */
function jobRow(id, ask) {
  const action = (what, text) => pushButton(text, (event) => (event.stopPropagation(), ask({ do: what, id }, event.target)));
  const [choose, cancel, resubmit] = [html("button", { class: "mslab-job-id" }, id), action("cancel", tr("Cancel")), action("resubmit", tr("Resubmit"))];
  const [state, time, script, varied, shared] = [html("td"), html("td"), html("span"), html("strong"), html("span")];
  const command = html("td", { class: "mslab-job-script" }, script, " ", varied, " ", shared);
  const node = html("tr", {}, html("td", {}, choose), state, time, command, html("td", {}, cancel, resubmit));
  node.onclick = () => ask({ do: "choose", id });
  function draw(job, chosen) {
    rebuild(state, `${JOB_SIGNS[job.state]} ${JOB_STATES[job.state]}`);
    rebuild(time, job.time);
    rebuild(script, job.script);
    setWords(varied, job.varied);
    setWords(shared, job.shared);
    cancel.style.visibility = job.finished ? "hidden" : "";
    resubmit.style.visibility = job.finished ? "" : "hidden";
    state.className = `mslab-job-${job.state}`;
    choose.setAttribute("aria-pressed", chosen);
  }
  return { node, draw };
}

function jobDetail() {
  const [title, place, reason] = [html("strong"), html("code"), html("p", { class: "mslab-job-problem" })];
  const log = html("pre", { tabindex: 0, "aria-label": tr("Log") });
  const curve = curveChart(tr("Loss"), tr("From LossMonitor. Steps count through all epochs."));
  const heading = html("div", { class: "mslab-chart-head" }, title);
  const charts = html("div", { class: "mslab-charts" }, html("div", { class: "mslab-job-log" }, heading, log), curve.node);
  const node = html("div", {}, reason, charts, html("p", { class: "mslab-faint" }, tr("Its results go to"), " ", place));
  let [shown, atEnd] = [null, true];
  const scroll = () => atEnd && (log.scrollTop = log.scrollHeight);
  log.onscroll = () => (atEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 24);
  new ResizeObserver(scroll).observe(log);
  function draw(job, detail) {
    node.hidden = !job;
    if (!job) return;
    rebuild(title, tr("Log of {job}", { job: job.id }));
    rebuild(place, job.train_url);
    rebuild(reason, job.reason && tr("{job} failed. {reason}", { job: job.id, reason: job.reason }));
    if (shown === detail) return;
    atEnd ||= shown?.id !== detail.id;
    rebuild(log, detail.log || (job.state === "queued" ? tr("Waiting for its turn.") : ""));
    scroll();
    curve.draw((shown = detail).loss);
  }
  return { node, draw };
}

function render({ model, el, setup, follow, ask: askKernel }) {
  const node = keepKeys(html("div", { class: "mslab mslab-own mslab-jobs" }));
  const problem = html("p", { class: "mslab-job-problem", role: "alert" });
  let unanswered = 0;
  node.addEventListener("click", singleClicks, { capture: true });
  async function ask(request, button) {
    if (button) button.disabled = true;
    node.setAttribute("aria-busy", ++unanswered > 0);
    problem.textContent = (await askKernel(request, true)).reply.problem;
    if (button) button.disabled = false;
    node.setAttribute("aria-busy", --unanswered > 0);
  }

  const [body, detail, rows] = [html("tbody"), jobDetail(), new Map()];
  const head = html("tr", {}, ...[tr("Job"), tr("State"), tr("Time"), tr("Script"), ""].map((text) => html("th", {}, text)));
  const table = html("div", { class: "mslab-job-table" }, html("table", {}, html("thead", {}, head), body));
  const [none, older] = [html("p", { class: "mslab-faint" }, tr("No job has been submitted yet.")), html("caption", { class: "mslab-faint" })];
  table.firstChild.prepend(older);
  function draw() {
    const [jobs, chosen] = [model.get("rows"), model.get("detail")];
    const nodes = jobs.map((job) => {
      if (!rows.has(job.id)) rows.set(job.id, jobRow(job.id, ask));
      rows.get(job.id).draw(job, job.id === chosen.id);
      return rows.get(job.id).node;
    });
    arrange(body, nodes);
    [table.hidden, none.hidden] = [!jobs.length, jobs.length > 0];
    rebuild(older, model.get("older") ? tr("Older jobs: {count}. To see them: mslab job list", { count: model.get("older") }) : "");
    detail.draw(jobs.find((job) => job.id === chosen.id), chosen);
  }
  node.append(jobForm(setup, ask), problem, none, table, detail.node);
  el.append(node);
  for (const name of ["rows", "older", "detail"]) follow(name, draw);
}

export default lasting(render);
