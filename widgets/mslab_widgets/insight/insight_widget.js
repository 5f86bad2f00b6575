// The viewer as a widget: requests travel as the widget's own messages.
import { Insight } from "./insight.js";
import { lasting } from "../common/view.js";

function render({ model, el }) {
  const tickets = new Map();
  const hear = ({ ticket, reply }) => tickets.get(ticket)?.(JSON.parse(reply));
  async function ask(request) {
    const ticket = Math.random(); // every view of this widget hears every reply
    model.send({ ticket, request: JSON.stringify(request) });
    return new Promise((resolve) => tickets.set(ticket, resolve)).finally(() => tickets.delete(ticket));
  }
  model.on("msg:custom", hear);
  const viewer = new Insight(ask, model.get("identity"));
  el.append(viewer.node);
  viewer.begin(JSON.parse(model.get("opening")));
  return () => {
    model.off("msg:custom", hear);
    viewer.close();
  };
}

export default lasting(render);
