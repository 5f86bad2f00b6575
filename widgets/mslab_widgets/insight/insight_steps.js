// The two tabs that go back through a run step by step: its histograms and its images.
import { fillSelect, html, rebuild } from "../common/dom.js";
import { dotChart, histogramChart, ridgeChart } from "../common/histogram.js";
import { filterBox, stepSlider, toolBar, wishing } from "./insight_parts.js";

const SIZE_NAMES = { gradients: "size of the gradient", weights: "size of the weight" };

export function histogramsView(page) {
  const family = wishing(page, "family", html("select", { "aria-label": "What to show" }));
  const layer = wishing(page, "layer", html("select", { "aria-label": "Layer" }));
  const signed = html("input", { type: "checkbox" });
  const rows = histogramChart("Layer by layer", "");
  const ridges = ridgeChart("One layer over time", "The first step is at the back, and the last in front.");
  const dots = dotChart("Size of the gradients, beside the ticked runs", "The dots should lie in the band, one below the other.");
  const [slider, more] = [stepSlider(page), html("small")];
  let shown;
  ridges.heading.append(layer);
  signed.onchange = () => ((page.wish.signed = signed.checked), page.keep(), draw(shown));

  function draw(data) {
    shown = data;
    fillSelect(family, data.families, data.family);
    fillSelect(layer, data.layers, data.layer);
    slider.draw(data);
    signed.checked = page.wish.signed ?? data.family !== "gradients";
    const others = data.rows.filter(({ step }) => step !== data.step).map(({ name, step }) => `${name} is shown at step ${step.toLocaleString("en")}.`);
    more.textContent = data.left_out ? `${data.left_out} more layers. Filter by name to see them.` : "";
    const help = signed.checked ? "The number on the right says how far each row reaches." : "A hill far to the left of the others is a layer whose values are tiny.";
    const caption = [help, ...others].join(" ");
    const size = SIZE_NAMES[data.family] ?? "size";
    const common = { ...data, signed: signed.checked, run: data.colour, when: `step ${data.step.toLocaleString("en")}` };
    rows.draw({ ...common, caption, axis: signed.checked ? "value, each layer on its own scale" : size, empty: "No layer has such a name." });
    ridges.draw({ ...common, axis: signed.checked ? "value" : size });
    dots.node.hidden = !data.sizes.runs?.length;
    if (dots.node.hidden) return;
    dots.draw({ ...common, ...data.sizes, key: data.sizes.runs, first: [], signed: false, axis: "root mean square of the gradient", ends: ["vanishing", "exploding"] });
  }
  const bar = toolBar(family, filterBox(page, "Filter layers"), html("label", {}, signed, "with signs"), more, slider.node);
  return { node: html("div", {}, bar, html("div", { class: "mslab-grid-of" }, rows.node, ridges.node, dots.node)), draw };
}

function recordedImage({ tag, step, url }) {
  const image = html("img", { src: url, alt: `${tag} at step ${step}` });
  // Small pictures are enlarged by a whole number, so that their pixels stay square.
  image.onload = () => (image.width = image.naturalWidth * Math.max(Math.floor(560 / Math.max(image.naturalWidth, image.naturalHeight)), 1));
  const caption = html("figcaption", {}, html("strong", {}, tag), html("small", {}, ` step ${step.toLocaleString("en")}`));
  return html("figure", {}, caption, image);
}

export function imagesView(page) {
  const [slider, shelf, more] = [stepSlider(page), html("div", { class: "mslab-images" }), html("p", { class: "mslab-faint" })];
  function draw(data) {
    slider.draw(data);
    rebuild(shelf, data.pictures, () => data.pictures.map(recordedImage));
    more.textContent = data.left_out ? `${data.left_out} more tags. Filter by name to see them.` : data.pictures.length ? "" : "No image has such a tag.";
  }
  return { node: html("div", {}, toolBar(filterBox(page, "Filter tags"), slider.node), shelf, more), draw };
}
