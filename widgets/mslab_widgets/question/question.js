// The answering part of a quiz question. The kernel judges, so the page never holds the answer.
import { composing, html, prose, refill } from "../common/dom.js";
import { lasting } from "../common/view.js";
import { tr } from "../common/translation.js";

// Each way to answer gives its nodes, and reads and shows an answer.

function typing(placeholder) {
  const input = html("input", {
    type: "text", maxlength: 200, placeholder, autocomplete: "off", "aria-label": tr("Your answer"),
  });
  return { nodes: [input], read: () => input.value, show: (answer) => (input.value = answer) };
}

function choosing(options, type) {
  const inputs = options.map(() => html("input", { type, name: "answer" }));
  return {
    nodes: inputs.map((input, i) => html("label", {}, input, html("span", {}, ...prose(options[i])))),
    read: () => options.filter((_, i) => inputs[i].checked),
    show: (answer) => inputs.forEach((input, i) => (input.checked = answer.includes(options[i]))),
  };
}

function ordering(options, changed) {
  const list = html("ol");
  let order, dragged;
  function move(item, to) {
    if (to < 0 || to >= order.length) return;
    const rest = order.filter((other) => other !== item);
    rest.splice(to, 0, item);
    show(rest);
    changed();
  }
  function row(item, place) {
    const arrows = [["↑", tr("Move up: {item}", { item }), -1], ["↓", tr("Move down: {item}", { item }), 1]].map(([sign, words, step], side) => {
      const end = order[place + step] === undefined;
      const arrow = html("button", {
        type: "button", "aria-label": words, "aria-disabled": end,
      }, sign);
      arrow.onclick = () => {
        move(item, place + step);
        list.children[order.indexOf(item)].querySelectorAll("button")[side].focus();
      };
      return arrow;
    });
    const node = html("li", { draggable: true }, html("span", {}, ...prose(item)), ...arrows);
    node.ondragstart = () => (dragged = item);
    node.ondragend = () => (dragged = undefined);
    node.ondragover = (event) => dragged && event.preventDefault();
    node.ondrop = () => dragged && move(dragged, place);
    return node;
  }
  function show(answer) {
    order = answer;
    list.replaceChildren(...order.map(row));
  }
  show(options);
  const help = html("p", { class: "mslab-help" }, tr("Drag the items, or move them with the arrows."));
  return { nodes: [list, help], read: () => order, show };
}

function render({ model, el, send, follow }) {
  const options = model.get("options");
  const predicting = model.get("predicting");
  const verdict = html("div", { class: "mslab-verdict", role: "status" });
  function clear() { // a verdict is about the answer as it was
    delete verdict.dataset.status;
    verdict.replaceChildren();
  }
  const way = model.get("ordering") ? ordering(options, clear)
    : options.length ? choosing(options, model.get("several") ? "checkbox" : "radio")
    : typing(model.get("placeholder"));
  const button = html("button", { type: "submit" }, predicting ? tr("Lock in my guess and run") : tr("Check"));
  const fields = html("fieldset", {}, ...way.nodes, button);
  const form = html("form", { class: "mslab mslab-question" }, fields, verdict);
  el.append(form);

  form.addEventListener("input", clear);
  // Keys typed here are not the notebook's shortcuts.
  form.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey) return;
    event.stopPropagation();
    if (event.key !== "Enter" || composing(event)) return;
    event.preventDefault();
    if (event.target.type === "button") event.target.click();
    else form.requestSubmit();
  });
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    verdict.dataset.status = "waiting";
    verdict.textContent = tr("Waiting for Python. It answers once no cell is running.");
    send({ answer: way.read() });
  });

  follow("reply", ({ status, heading, explanations, answer, output, note }) => {
    if (!status) return;
    way.show(answer);
    fields.disabled = predicting && status !== "unread";
    verdict.dataset.status = status;
    const gave = output != null && [html("p", {}, tr("The code gave:")), html("pre", {}, output)];
    const reasons = explanations.map((text) => html("p", {}, prose(text)));
    refill(verdict, html("strong", {}, heading), gave, reasons, note && html("p", { class: "mslab-help" }, note));
  });
}

export default lasting(render);
