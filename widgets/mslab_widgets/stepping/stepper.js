// The stepper as a widget: requests travel as the widget's own messages.
import { mountStepper } from "./stepping.js";
import { lasting } from "../common/view.js";

export default lasting(({ el, setup, ask }) => mountStepper(el, setup, ask));
