// Saved with each mslab view: shows the widget while it has a kernel, and else its stand-ins and a line.
(element, standIns, line) => {
  const output = ".jp-OutputArea-child";
  const next = (count) => ` + ${output}`.repeat(count);
  const widget = `${output}:has(${next(standIns + 1)} .mslab-line-${standIns})`;
  const hidden = [`${widget}:not(:has(.mslab-live))`];
  for (let n = 1; n <= standIns + 1; n++) hidden.push(`${widget}:has(.mslab-live)${next(n)}`);
  const style = document.createElement("style");
  style.textContent = `${hidden}, .mslab-line:not(${output} *) { display: none !important }`;
  const words = Object.assign(document.createElement("em"), { textContent: line });
  words.className = `mslab-line mslab-line-${standIns}`;
  words.style.cssText = "color: var(--jp-ui-font-color2); font-family: var(--jp-content-font-family)";
  element.replaceChildren(style, words);
}
