// The doctor's report: root causes first, each with its symptoms folded under it.
import { html, prose, pushButton, rebuild } from "../common/dom.js";
import { curveChart } from "../common/curve.js";

function trialLine(losses, name, run) {
  const values = losses.map((value) => (typeof value === "number" ? value : null));
  let [total, weight] = [0, 0];
  const smooth = values.map((value) => (value === null ? null : (total = 0.9 * total + value) / (weight = 0.9 * weight + 1)));
  const broken = values.map((value) => value === null);
  return { name, run, step: values.map((_, i) => i + 1), low: values, high: values, smooth, broken };
}

function sourceLine({ file, number, text }) {
  // A notebook's cell has a file name that means nothing to its author.
  const where = /ipykernel|ipython-input/.test(file) ? `line ${number} of its cell` : `${file.split(/[\\/]/).pop()}, line ${number}`;
  return html("div", { class: "mslab-source" }, html("code", {}, text), html("small", {}, where));
}

/** `draw` takes a run. `act(request, button)` asks the kernel to examine it or to try a fix. */
export function doctorPanel(act) {
  const node = html("div", { class: "mslab-doctor" });
  const action = (text, request) => pushButton(text, ({ target }) => act(request, target), { class: "mslab-primary" });

  function trialChart({ before, after }) {
    const chart = curveChart("Two copies, from the same start", "Your own model was not touched.");
    const lines = [trialLine(before, "as written", 1), trialLine(after, "with the fix", 0)];
    const finite = [...before, ...after].filter((value) => typeof value === "number");
    const log = Math.min(...finite) >= 0 && Math.max(...finite) > 20 * finite[0];
    const warning = lines.filter((line) => line.broken.includes(true)).map((line) => `${line.name}: ends in NaN`).join(", ");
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
      part("Evidence", finding.evidence),
      part(withdrawn ? "Fix (withdrawn)" : "Fix", finding.fix, withdrawn ? "s" : "span"),
      trial && part("Tried", trial.verdict),
      part("Lesson", finding.lesson),
    );
    if (symptoms.length) {
      const summary = html("summary", {}, `${symptoms.length} ${symptoms.length > 1 ? "symptoms follow" : "symptom follows"} from this`);
      words.append(html("details", {}, summary, ...symptoms.map((each) => part(`${each.title}.`, each.evidence))));
    }
    if (finding.can_try && !trial && mayAct) words.append(action("Try the fix", { do: "try_fix", value: { run: run.name, number } }));
    return html("section", { class: "mslab-finding" }, words, trial && trialChart(trial));
  }

  function report({ run, latest, mayAct }) {
    const { findings = [], notes = [] } = run.report ?? {};
    const parts = findings.map((finding, number) => card(finding, number, run, mayAct));
    if (!run.report) {
      const waits = `The doctor is watching, and reports when training ends.${mayAct ? "" : " Pause to ask it now."}`;
      parts.push(html("p", {}, run.state === "training" ? waits : "The doctor has not examined this run."));
    } else if (!findings.length) {
      parts.push(html("p", {}, run.report.verdict ?? "Doctor: no problems found"));
    }
    parts.push(...notes.map((note) => html("p", { class: "mslab-faint" }, note)));
    if (mayAct && latest && run.step && (run.state === "training" || !run.report)) parts.push(action("Examine now", { do: "examine" }));
    return parts;
  }
  const draw = (now) => rebuild(node, [now.run.id, now.run.report, now.run.state, now.mayAct, now.latest], () => report(now));
  return { node, draw };
}
