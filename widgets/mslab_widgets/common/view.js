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

/** The page's line to its `View`. It hears nothing more once `signal` is aborted. */
function connect(model, signal) {
  const waiting = new Map();
  // Only JupyterLab has a way round a busy kernel. In other hosts, only the interrupt works.
  const kernel = model.widget_manager?.kernel?.sendControlMessage && model.widget_manager.kernel;
  function hear(event, handler) {
    model.on(event, handler);
    signal.addEventListener("abort", () => model.off(event, handler));
  }
  /** A running cell does not hold up an `urgent` request. See control_channel.py. */
  function send(request, urgent = false) {
    if (!(urgent && kernel)) return model.send(request);
    const [msg_id, date] = [`mslab-${Math.random()}`, new Date().toISOString()];
    const header = { msg_id, msg_type: "mslab_request", session: kernel.clientId, username: kernel.username, date, version: "5.3" };
    const content = { ...request, view: model.get("identity") };
    const message = { header, parent_header: {}, metadata: {}, content, buffers: [], channel: "control" };
    kernel.sendControlMessage(message, false).dispose(); // the reply comes as the widget's own
  }
  /** Promises the `{reply, buffers}` to a request. */
  function ask(request, urgent = false) {
    const ticket = Math.random(); // every view of this widget hears every reply
    send({ ...request, ticket }, urgent);
    return new Promise((resolve) => waiting.set(ticket, resolve));
  }
  /** Call `draw` now, and again when the model's `name` changes. */
  function follow(name, draw) {
    hear(`change:${name}`, () => draw(model.get(name)));
    draw(model.get(name));
  }
  hear("msg:custom", (reply, buffers) => {
    waiting.get(reply.ticket)?.({ reply, buffers });
    waiting.delete(reply.ticket);
  });
  return { send, ask, follow, steerable: Boolean(kernel), setup: model.get("setup") };
}

/** The default export of a view's module. `render` gets anywidget's `model` and `el`, and what `connect` gives. */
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
    async render({ model, el }) {
      // "Save Widget State" brings back widgets that have no kernel behind them.
      const whole = model.widget_manager?.kernel && (await model.widget_manager.get_model(model.get("identity")));
      if (ended.signal.aborted || whole?.comm_live === false) return;
      const left = new AbortController();
      const close = render({ model, el, ...connect(model, left.signal) });
      const leave = () => left.abort();
      left.signal.addEventListener("abort", () => {
        el.classList.remove("mslab-live");
        close?.();
        el.replaceChildren();
      });
      el.classList.add("mslab-live");
      ended.signal.addEventListener("abort", leave);
      return leave;
    },
  };
}
