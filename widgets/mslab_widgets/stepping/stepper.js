// The stepper as a widget: requests travel as the widget's own messages.
import { mountStepper } from "./stepping.js";
import { asking, lasting } from "../common/view.js";

function render({ model, el }) {
  const { ask, hangUp } = asking(model);
  const unmount = mountStepper(el, model.get("opening"), ask);
  return () => {
    hangUp();
    unmount();
  };
}

export default lasting(render);
