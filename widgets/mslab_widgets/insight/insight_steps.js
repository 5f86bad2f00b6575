// The two tabs that go back through a run step by step: its histograms and its images.
import { fillSelect, html, rebuild } from "../common/dom.js";
import { SIZE_NAMES, dotChart, histogramChart, ridgeChart } from "../common/histogram.js";
import { filterBox, stepSlider, toolBar, wishing } from "./insight_parts.js";
import { sentences, tr } from "../common/translation.js";

const FAMILY_NAMES = { gradients: tr("gradients"), weights: tr("weights"), other: tr("other"), tensors: tr("tensors") };

export function histogramsView(page) {
  const family = wishing(page, "family", html("select", { "aria-label": tr("What to show") }));
  const layer = wishing(page, "layer", html("select", { "aria-label": tr("Layer") }));
  const signed = html("input", { type: "checkbox" });
  const rows = histogramChart(tr("Layer by layer"), "");
  const ridges = ridgeChart(tr("One layer over time"), tr("The first step is at the back, and the last in front."));
  const dots = dotChart(tr("Size of the gradients, beside the ticked runs"), tr("The dots should lie in the band, one below the other."));
  const [slider, more] = [stepSlider(page), html("small")];
  let shown;
  ridges.heading.append(layer);
  signed.onchange = () => ((page.wish.signed = signed.checked), page.keep(), draw(shown));

  function draw(data) {
    shown = data;
    fillSelect(family, data.families.map((each) => [each, FAMILY_NAMES[each]]), data.family);
    fillSelect(layer, data.layers, data.layer);
    slider.draw(data);
    signed.checked = page.wish.signed ?? data.family !== "gradients";
    const others = data.rows.filter(({ step }) => step !== data.step).map(({ name, step }) => tr("{name} is shown at step {step}.", { name, step }));
    more.textContent = data.left_out ? tr("{count} more layers. Filter by name to see them.", { count: data.left_out }) : "";
    const help = signed.checked ? tr("The number on the right says how far each row reaches.") : tr("A hill far to the left of the others is a layer whose values are tiny.");
    const caption = sentences(help, ...others);
    const size = SIZE_NAMES[data.family] ?? tr("size");
    const common = { ...data, signed: signed.checked, run: data.colour, when: tr("step {step}", { step: data.step }) };
    rows.draw({ ...common, caption, axis: signed.checked ? tr("value, each layer on its own scale") : size, empty: tr("No layer has such a name.") });
    ridges.draw({ ...common, axis: signed.checked ? tr("value") : size });
    dots.node.hidden = !data.sizes.runs?.length;
    if (dots.node.hidden) return;
    dots.draw({ ...common, ...data.sizes, key: data.sizes.runs, first: [], signed: false, axis: tr("root mean square of the gradient"), ends: [tr("vanishing"), tr("exploding")] });
  }
  const bar = toolBar(family, filterBox(page, tr("Filter layers")), html("label", {}, signed, tr("with signs")), more, slider.node);
  return { node: html("div", {}, bar, html("div", { class: "mslab-grid-of" }, rows.node, ridges.node, dots.node)), draw };
}

function recordedImage({ tag, step, url }) {
  const image = html("img", { src: url, alt: tr("{name} at step {step}", { name: tag, step }) });
  // Small pictures are enlarged by a whole number, so that their pixels stay square.
  image.onload = () => (image.width = image.naturalWidth * Math.max(Math.floor(560 / Math.max(image.naturalWidth, image.naturalHeight)), 1));
  const caption = html("figcaption", {}, html("strong", {}, tag), html("small", {}, " ", tr("step {step}", { step })));
  return html("figure", {}, caption, image);
}

export function imagesView(page) {
  const [slider, shelf, more] = [stepSlider(page), html("div", { class: "mslab-images" }), html("p", { class: "mslab-faint" })];
  function draw(data) {
    slider.draw(data);
    rebuild(shelf, data.pictures, () => data.pictures.map(recordedImage));
    more.textContent = data.left_out ? tr("{count} more tags. Filter by name to see them.", { count: data.left_out }) : data.pictures.length ? "" : tr("No image has such a tag.");
  }
  return { node: html("div", {}, toolBar(filterBox(page, tr("Filter tags")), slider.node), shelf, more), draw };
}
