// The live view of a training run. It draws the frames that frame.py makes.
import { follow, html, reveal } from "./dom.js";
import { curveChart } from "./curve.js";
import { histogramChart } from "./histogram.js";

function render({ model, el }) {
  const { loss, gradients } = JSON.parse(model.get("frame"));
  const curve = curveChart(loss.title, loss.caption);
  const histograms = histogramChart(gradients.title, gradients.caption);
  const status = html("div", { class: "mslab-status" });
  const bar = html("progress", { "aria-label": "Training progress" });
  const charts = html("div", { class: "mslab-charts" }, curve.node, histograms.node);
  const root = html("div", { class: "mslab mslab-dashboard" }, status, bar, charts);
  el.append(root);

  const stop = follow(model, "frame", (text) => {
    const frame = JSON.parse(text);
    root.dataset.step = frame.step;
    status.textContent = frame.status;
    bar.max = frame.loss.steps;
    bar.value = frame.step;
    curve.draw(frame.loss);
    histograms.draw(frame.gradients);
  });

  // Run All scrolls to the end of the notebook, where the training would go by unseen.
  const release = reveal(root);

  return () => {
    stop();
    release();
    curve.close();
    histograms.close();
  };
}

export default { render };
