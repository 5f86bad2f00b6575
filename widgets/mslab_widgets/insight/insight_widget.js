// The viewer as a widget: requests travel as the widget's own messages.
import { Insight } from "./insight.js";
import { asking, lasting } from "../common/view.js";

function render({ model, el }) {
  const { ask, hangUp } = asking(model);
  const askKernel = async (request) => JSON.parse((await ask({ request: JSON.stringify(request) })).reply.reply);
  const viewer = new Insight(askKernel, model.get("identity"));
  el.append(viewer.node);
  viewer.begin(JSON.parse(model.get("opening")));
  return () => {
    hangUp();
    viewer.close();
  };
}

export default lasting(render);
