// The way round a busy kernel, and the dashboard's line: the runs that it has heard of, and its requests.
import { asking } from "./view.js";

const PACKED = { f8: Float64Array, f4: Float32Array, u1: Uint8Array };

function unpack(_, value) {
  if (!(value?.kind in PACKED && "bytes" in value)) return value;
  const text = atob(value.bytes);
  const bytes = new Uint8Array(text.length).map((_, i) => text.charCodeAt(i));
  return Array.from(new PACKED[value.kind](bytes.buffer), (each) => (Number.isFinite(each) ? each : null));
}

/** JupyterLab's connection. Other hosts have none, and with them only the interrupt works. */
export function kernelOf(model) {
  const kernel = model.widget_manager?.kernel;
  return kernel?.sendControlMessage ? kernel : null;
}

/** Send a request that a running cell does not hold up. See control_channel.py. */
export function overControlChannel(model, request) {
  const [kernel, setup] = [kernelOf(model), model.get("setup")];
  const [msg_id, date] = [`mslab-${Math.random()}`, new Date().toISOString()];
  const header = { msg_id, msg_type: setup.message, session: kernel.clientId, username: kernel.username, date, version: "5.3" };
  const content = { ...request, view: setup.view };
  const message = { header, parent_header: {}, metadata: {}, content, buffers: [], channel: "control" };
  kernel.sendControlMessage(message, false).dispose(); // the reply comes as the widget's own
}

export class KernelLink {
  runs = [];
  controls = null; // null unless training is under way
  #serial = 0;
  #last = { beat: 0, catch_up: 0 };

  constructor(model, changed) {
    const send = (request) => (this.controls && this.kernel ? overControlChannel(model, request) : model.send(request));
    Object.assign(this, { model, changed, setup: model.get("setup") }, asking(model, send));
    const read = (name) => JSON.parse(model.get(name), unpack);
    this.handlers = {
      "change:frame": () => this.#take(read("frame")),
      "change:archive": () => this.#take(read("archive")),
    };
    for (const [event, handler] of Object.entries(this.handlers)) model.on(event, handler);
    this.#take(read("archive"));
    this.#take(read("frame"));
  }

  get kernel() {
    return kernelOf(this.model);
  }

  #take(news) {
    if (!news || news.serial <= this.#serial) return;
    this.#serial = news.serial;
    const known = new Map(this.runs.map((run) => [run.id, run]));
    for (const run of news.runs) {
      for (const kind of ["snapshots", "evaluations"]) {
        const all = { ...known.get(run.id)?.[kind], ...run[kind] };
        run[kind] = Object.fromEntries(run.kept[kind].filter((step) => step in all).map((step) => [step, all[step]]));
        if (Object.keys(run[kind]).length < run.kept[kind].length) this.#remind("catch_up");
      }
      run.loss.broken = run.loss.nan.map((count, i) => count + run.loss.inf[i] > 0);
      known.set(run.id, run);
    }
    this.runs = news.order.map((id) => known.get(id)).filter(Boolean);
    this.current = news.current ?? news.runs[0]?.id;
    this.more = news.more;
    this.controls = news.controls ?? null;
    // The kernel asks and the page answers, since a hidden tab's own timers may be held back.
    if (this.controls?.waiting) this.#remind("beat");
    this.changed();
  }

  #remind(what) {
    if (!this.kernel || Date.now() - this.#last[what] < 700) return;
    this.#last[what] = Date.now();
    overControlChannel(this.model, { do: what });
  }

  close() {
    this.hangUp();
    for (const [event, handler] of Object.entries(this.handlers)) this.model.off(event, handler);
  }
}
