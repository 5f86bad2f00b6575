// The doctor's report: root causes first, each with its symptoms folded under it.
import { html, prose, pushButton, rebuild } from "../common/dom.js";
import { curveChart } from "../common/curve.js";
import { sentences, tr, trCount } from "../common/translation.js";

function trialLine(losses, name, run) {
  const values = losses.map((value) => (typeof value === "number" ? value : null));
  let [total, weight] = [0, 0];
  const smooth = values.map((value) => (value === null ? null : (total = 0.9 * total + value) / (weight = 0.9 * weight + 1)));
  const broken = values.map((value) => value === null);
  return { name, run, step: values.map((_, i) => i + 1), low: values, high: values, smooth, broken };
}

function sourceLine({ file, number, text }) {
  // A notebook's cell has a file name that means nothing to its author.
  const where = /ipykernel|ipython-input/.test(file) ? tr("line {line} of its cell", { line: String(number) }) : tr("{file}, line {line}", { file: file.split(/[\\/]/).pop(), line: String(number) });
  return html("div", { class: "mslab-source" }, html("code", {}, text), html("small", {}, where));
}

/** A report in one line, which leads to the rest. */
export function verdictLine({ findings: [first, ...others], notes, verdict }) {
  if (others.length) return tr("Doctor: {title}, and {count} more. See why →", { title: first.title, count: others.length });
  if (first) return tr("Doctor: {title}. See why →", { title: first.title });
  verdict ??= tr("Doctor: no problems found");
  return notes.length ? tr("{verdict}. See its note →", { verdict }) : verdict;
}

/** `draw` takes a run. `act(request, button)` asks the kernel to examine it or to try a fix. */
export function doctorPanel(act) {
  const node = html("div", { class: "mslab-doctor" });
  const action = (text, request) => pushButton(text, ({ target }) => act(request, target), { class: "mslab-primary" });

  function trialChart({ before, after }) {
    const chart = curveChart(tr("Two copies, from the same start"), tr("Your own model was not touched."));
    const lines = [trialLine(before, tr("as written"), 1), trialLine(after, tr("with the fix"), 0)];
    const finite = [...before, ...after].filter((value) => typeof value === "number");
    const log = Math.min(...finite) >= 0 && Math.max(...finite) > 20 * finite[0];
    const warning = lines.filter((line) => line.broken.includes(true)).map((line) => tr("{name}: ends in NaN", { name: line.name })).join(", ");
    chart.draw({ lines, key: lines, steps: Math.max(before.length, after.length), log, warning });
    return chart.node;
  }

  function card(finding, number, run, mayAct) {
    const { trial, symptoms, withdrawn } = finding;
    const part = (name, text, tag = "span") => html("p", {}, html("b", {}, `${name} `), html(tag, {}, prose(text)));
    const words = html(
      "div",
      {},
      html("strong", {}, `${number + 1}. ${finding.title}`),
      ...[finding.line, ...finding.related].filter(Boolean).map(sourceLine),
      part(tr("Evidence"), finding.evidence),
      part(withdrawn ? tr("Fix (withdrawn)") : tr("Fix"), finding.fix, withdrawn ? "s" : "span"),
      trial && part(tr("Tried"), trial.verdict),
      part(tr("Lesson"), finding.lesson),
    );
    if (symptoms.length) {
      const summary = html("summary", {}, trCount("{count} symptom follows from this", "{count} symptoms follow from this", symptoms.length));
      words.append(html("details", {}, summary, ...symptoms.map((each) => part(tr("{title}.", { title: each.title }), each.evidence))));
    }
    if (finding.can_try && !trial && mayAct) words.append(action(tr("Try the fix"), { do: "try_fix", value: { run: run.name, number } }));
    return html("section", { class: "mslab-finding" }, words, trial && trialChart(trial));
  }

  function report({ run, latest, mayAct }) {
    const { findings = [], notes = [] } = run.report ?? {};
    const parts = findings.map((finding, number) => card(finding, number, run, mayAct));
    if (!run.report) {
      const waits = sentences(tr("The doctor is watching, and reports when training ends."), !mayAct && tr("Pause to ask it now."));
      parts.push(html("p", {}, run.state === "training" ? waits : tr("The doctor has not examined this run.")));
    } else if (!findings.length) {
      parts.push(html("p", {}, run.report.verdict ?? tr("Doctor: no problems found")));
    }
    parts.push(...notes.map((note) => html("p", { class: "mslab-faint" }, note)));
    if (mayAct && latest && run.step && (run.state === "training" || !run.report)) parts.push(action(tr("Examine now"), { do: "examine" }));
    return parts;
  }
  const draw = (now) => rebuild(node, [now.run.id, now.run.report, now.run.state, now.mayAct, now.latest], () => report(now));
  return { node, draw };
}
