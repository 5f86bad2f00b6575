// The images and texts that a loop has logged, up to the step that is looked at.
import { html, rebuild } from "../common/dom.js";
import { sentences, tr } from "../common/translation.js";

const stepName = (step) => tr("step {step}", { step });

/** `entries` are [step, sample], the newest first. Images show the first beside the newest. */
function loggedUnder([name, entries]) {
  const sheet = ([step, { url, note }]) =>
    html("figure", {}, html("img", { src: url, alt: tr("{name} at step {step}", { name, step }) }), html("figcaption", {}, sentences(tr("At step {step}.", { step }), note)));
  const line = ([step, { text }]) => [html("small", {}, stepName(step)), html("div", {}, text)];
  const [images, texts] = ["url", "text"].map((kind) => entries.filter(([, sample]) => kind in sample));
  return html(
    "section",
    {},
    html("strong", {}, name),
    images.length > 0 && html("div", { class: "mslab-sheets" }, [...new Set([images.at(-1), images[0]])].map(sheet)),
    texts.length > 0 && html("div", { class: "mslab-texts", tabindex: 0 }, texts.map(line)),
  );
}

export function loggedSamples() {
  const node = html("div", { class: "mslab-logged" });
  function draw({ run, step }) {
    const byName = new Map();
    for (const [at, samples] of Object.entries(run.samples).filter(([at]) => at <= (step ?? Infinity))) {
      for (const [name, sample] of Object.entries(samples)) byName.set(name, [[Number(at), sample], ...(byName.get(name) ?? [])]);
    }
    const nothing = run.kept.samples.length
      ? tr("Nothing was logged by this step. Move the Look back slider to the right.")
      : tr("To see what the network makes, call dashboard.log_images(name=images) or dashboard.log_text(name=text) now and then.");
    rebuild(node, [nothing, ...byName], () => (byName.size ? [...byName].map(loggedUnder) : html("p", { class: "mslab-faint" }, nothing)));
  }
  return { node, draw };
}
