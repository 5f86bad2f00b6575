// What an evaluation showed: the confusion matrix, some samples and the worst mistakes.
import { html, svg } from "../common/dom.js";
import { chart, clipped, label, nothingYet } from "../common/axes.js";

function paintConfusion(data, width) {
  if (!data.confusion) return nothingYet(data, width);
  const { classes, confusion } = data;
  const left = Math.max(...classes.map((name) => clipped(name, 10).length)) * 7 + 28;
  const [top, wide, high] = [22, Math.min((width - left) / classes.length, 90), Math.max(192 / classes.length, 15)];
  const [right, bottom] = [left + wide * classes.length, top + high * classes.length];
  const side = label(0, 0, "middle", "true class");
  side.setAttribute("transform", `translate(10 ${(top + bottom) / 2}) rotate(-90)`);
  const shapes = [side, label((left + right) / 2, bottom + 32, "middle", "predicted class"), label(right, 12, "end", data.summary)];
  confusion.forEach((row, i) => {
    shapes.push(
      label(left - 6, top + (i + 0.5) * high + 4, "end", clipped(classes[i], 10)),
      label(left + (i + 0.5) * wide, bottom + 16, "middle", classes[i].slice(0, Math.max(wide / 7, 2))),
    );
    const total = row.reduce((sum, count) => sum + count);
    row.forEach((count, j) => {
      const [x, y] = [left + j * wide, top + i * high];
      const fill = !count ? "#808080" : `var(--mslab-${i === j ? "blue" : "orange"})`;
      const opacity = 0.07 + (count && 0.05 + 0.35 * Math.sqrt(count / total));
      shapes.push(svg("rect", { x, y, width: wide - 1, height: high - 1, style: `fill: ${fill}`, opacity }));
      if (count && String(count).length * 7 < wide + 2) shapes.push(label(x + wide / 2, y + high / 2 + 4, "middle", String(count), "mslab-name"));
    });
  });
  function tip(x, y) {
    const [i, j] = [Math.floor((y - top) / high), Math.floor((x - left) / wide)];
    return confusion[i]?.[j] === undefined ? "" : `true ${classes[i]}, predicted ${classes[j]}: ${confusion[i][j]}`;
  }
  return { height: bottom + 36, shapes, tip };
}

export function confusionChart(title, caption) {
  return chart(title, caption, paintConfusion);
}

function samplePicture({ shape: [height, width, channels], pixels }) {
  const image = new ImageData(width, height);
  image.data.forEach((_, i) => (image.data[i] = i % 4 === 3 ? 255 : pixels[(i >> 2) * channels + ((i % 4) % channels)]));
  const canvas = html("canvas", { width, height });
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

function sampleCard(sample) {
  return html(
    "div",
    { class: "mslab-sample", title: `predicted ${sample.predicted} (${sample.sure} sure), true ${sample.label}` },
    sample.pixels ? samplePicture(sample) : html("small", { class: "mslab-features" }, sample.text),
    html("div", { class: sample.right ? "" : "mslab-wrong" }, `${sample.right ? "✓" : "✗"} ${sample.predicted}`),
    html("small", {}, sample.sure),
    html("small", {}, sample.right ? "" : `is ${sample.label}`),
  );
}

export function sampleGallery() {
  const node = html("div", { class: "mslab-chart" });
  let shown;
  const shelf = (title, samples) => [
    html("div", { class: "mslab-chart-head" }, html("strong", {}, title)),
    html("div", { class: "mslab-samples" }, ...(samples.length ? samples.map(sampleCard) : ["None."])),
  ];
  function draw(data) {
    if (data === shown) return;
    shown = data;
    if (!data.samples) return node.replaceChildren();
    const caption = html("figcaption", {}, "With a good model, the worst mistakes are hard for you too.");
    node.replaceChildren(...shelf("Some predictions, and how sure", data.samples), ...shelf("The worst mistakes", data.mistakes), caption);
  }
  return { node, draw };
}
