// The viewer as a widget: requests travel as the widget's own messages.
import { Insight } from "./insight.js";
import { lasting } from "../common/view.js";

export default lasting(({ model, el, setup, ask }) => {
  const viewer = new Insight(async (request) => JSON.parse((await ask(request)).reply.text), model.get("identity"));
  el.append(viewer.node);
  viewer.begin(JSON.parse(setup));
  return () => viewer.close();
});
