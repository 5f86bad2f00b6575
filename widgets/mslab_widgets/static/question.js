// The answering part of a quiz question. The kernel judges, so the page never holds the answer.
import { follow, html, prose } from "./dom.js";

function render({ model, el }) {
  const options = model.get("options");
  const type = model.get("several") ? "checkbox" : "radio";
  const inputs = options.length
    ? options.map(() => html("input", { type, name: "answer" }))
    : [html("input", { type: "text", maxlength: 200, "aria-label": "Your answer" })];
  const fields = options.length
    ? inputs.map((input, i) => html("label", {}, input, html("span", {}, ...prose(options[i]))))
    : inputs;
  if (!options.length) inputs[0].placeholder = model.get("placeholder");
  const verdict = html("div", { class: "mslab-verdict", role: "status" });
  const button = html("button", { type: "submit" }, "Check");
  const form = html("form", { class: "mslab mslab-question" }, ...fields, button, verdict);
  el.append(form);

  // Keys typed here are not the notebook's shortcuts.
  form.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey) return;
    event.stopPropagation();
    if (event.key !== "Enter" || event.isComposing) return;
    event.preventDefault();
    form.requestSubmit();
  });
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    verdict.dataset.status = "waiting";
    verdict.textContent = "Waiting for Python. It answers once no cell is running.";
    const answer = options.length ? options.filter((_, i) => inputs[i].checked) : inputs[0].value;
    model.send({ answer });
  });

  return follow(model, "reply", ({ status, heading, explanations, answer }) => {
    if (!status) return;
    if (options.length) inputs.forEach((input, i) => (input.checked = answer.includes(options[i])));
    else inputs[0].value = answer;
    verdict.dataset.status = status;
    verdict.replaceChildren(
      html("strong", {}, heading),
      ...explanations.map((text) => html("p", {}, ...prose(text))),
    );
  });
}

export default { render };
