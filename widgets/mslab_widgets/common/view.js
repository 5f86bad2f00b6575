// The page's half of view.py: a widget steps aside for its stand-ins when its kernel is gone.

const ENDINGS = ["restarting", "autorestarting", "dead"];

/** Write the view's outputs into the notebook, where they differ. Only JupyterLab offers that. */
function copyOutputs(model) {
  const latest = model.get("outputs");
  for (const { outputs } of model.widget_manager?.context?.model?.cells ?? []) {
    for (let i = 0; i < (outputs?.length ?? 0); i++) {
      const { data, metadata } = outputs.get(i);
      const wanted = latest[metadata.mslab];
      if (wanted && Object.entries(wanted.data).some(([kind, value]) => JSON.stringify(value) !== JSON.stringify(data[kind]))) {
        outputs.set(i, { output_type: "display_data", ...wanted });
      }
    }
  }
}

/** The default export of a view's module. `render` is as anywidget takes it. */
export function lasting(render) {
  const ended = new AbortController();
  return {
    initialize({ model }) {
      const kernel = model.widget_manager?.kernel;
      const end = () => ended.abort();
      const watch = (_, status) => ENDINGS.includes(status) && end();
      kernel?.statusChanged?.connect(watch);
      kernel?.disposed?.connect(end);
      model.on("change:outputs", () => copyOutputs(model));
      copyOutputs(model);
      return () => {
        kernel?.statusChanged?.disconnect(watch);
        kernel?.disposed?.disconnect(end);
      };
    },
    async render(context) {
      const { model, el } = context;
      // "Save Widget State" brings back widgets that have no kernel behind them.
      const whole = model.widget_manager?.kernel && (await model.widget_manager.get_model(model.get("identity")));
      if (ended.signal.aborted || whole?.comm_live === false) return;
      let close = render(context);
      const leave = () => {
        el.classList.remove("mslab-live");
        close?.();
        close = null;
        el.replaceChildren();
      };
      el.classList.add("mslab-live");
      ended.signal.addEventListener("abort", leave);
      return leave;
    },
  };
}

/** `ask` promises the `{reply, buffers}` to a request, which travels by `send`. `hangUp` stops hearing. */
export function asking(model, send = (request) => model.send(request)) {
  const waiting = new Map();
  function hear(reply, buffers) {
    waiting.get(reply.ticket)?.({ reply, buffers });
    waiting.delete(reply.ticket);
  }
  function ask(request) {
    const ticket = Math.random(); // every view of this widget hears every reply
    send({ ...request, ticket });
    return new Promise((resolve) => waiting.set(ticket, resolve));
  }
  model.on("msg:custom", hear);
  return { ask, hangUp: () => model.off("msg:custom", hear) };
}
