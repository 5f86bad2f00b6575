// The stepper as a widget: requests travel as the widget's own messages.
import { mountStepper } from "./stepping.js";
import { lasting } from "../common/view.js";

function render({ model, el }) {
  const waiting = new Map();
  const receive = (reply, buffers) => {
    waiting.get(reply.ticket)?.({ reply, buffers });
    waiting.delete(reply.ticket);
  };
  const ask = (request) =>
    new Promise((resolve) => {
      const ticket = Math.random(); // every view of this widget hears every reply
      waiting.set(ticket, resolve);
      model.send({ ...request, ticket });
    });
  model.on("msg:custom", receive);
  const unmount = mountStepper(el, model.get("opening"), ask);
  return () => {
    model.off("msg:custom", receive);
    unmount();
  };
}

export default lasting(render);
