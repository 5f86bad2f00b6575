// The dashboard's line to the kernel: the runs that it has heard of, and its requests.

const PACKED = { f8: Float64Array, f4: Float32Array, u1: Uint8Array };

function unpack(_, value) {
  if (!(value?.kind in PACKED && "bytes" in value)) return value;
  const text = atob(value.bytes);
  const bytes = new Uint8Array(text.length).map((_, i) => text.charCodeAt(i));
  return Array.from(new PACKED[value.kind](bytes.buffer), (each) => (Number.isFinite(each) ? each : null));
}

export class KernelLink {
  runs = [];
  controls = null; // null unless training is under way
  #serial = 0;
  #last = { beat: 0, catch_up: 0 };

  constructor(line, changed) {
    Object.assign(this, { line, changed });
    for (const name of ["archive", "shown"]) line.follow(name, (text) => this.#take(JSON.parse(text, unpack)));
  }

  ask(request) {
    return this.line.ask(request, Boolean(this.controls));
  }

  #take(news) {
    if (!news || news.serial <= this.#serial) return;
    this.#serial = news.serial;
    const known = new Map(this.runs.map((run) => [run.id, run]));
    for (const run of news.runs) {
      for (const kind of Object.keys(run.kept)) {
        const all = { ...known.get(run.id)?.[kind], ...run[kind] };
        run[kind] = Object.fromEntries(run.kept[kind].filter((step) => step in all).map((step) => [step, all[step]]));
        if (Object.keys(run[kind]).length < run.kept[kind].length) this.#remind("catch_up");
      }
      for (const loss of [run.loss, ...run.losses]) loss.broken = loss.nan.map((count, i) => count + loss.inf[i] > 0);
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
    if (!this.line.steerable || Date.now() - this.#last[what] < 700) return;
    this.#last[what] = Date.now();
    this.line.send({ do: what }, true);
  }
}
