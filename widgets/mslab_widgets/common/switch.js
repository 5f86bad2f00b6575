// Saved with each mslab view: shows the widget while it has a kernel, and else its stills and a line.
(element, stills, line) => {
  const output = ".jp-OutputArea-child";
  const next = (count) => ` + ${output}`.repeat(count);
  const widget = `${output}:has(${next(stills + 1)} .mslab-line-${stills})`;
  const hidden = [`${widget}:not(:has(.mslab-live))`];
  for (let n = 1; n <= stills + 1; n++) hidden.push(`${widget}:has(.mslab-live)${next(n)}`);
  const style = document.createElement("style");
  style.textContent = `${hidden}, .mslab-line:not(${output} *) { display: none !important }`;
  const words = Object.assign(document.createElement("em"), { textContent: line });
  words.className = `mslab-line mslab-line-${stills}`;
  words.style.cssText = "color: var(--jp-ui-font-color2); font-family: var(--jp-content-font-family)";
  element.replaceChildren(style, words);
}
