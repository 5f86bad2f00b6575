// A JupyterLab extension without a build step: the Contents tab, whose page the server draws
// (contents.py), and sealed cells that unfold without their seal.
// Browsers cache this file for good, so a change needs a new number in its name.
(() => {
  let shared; // the packages that JupyterLab shares with its extensions
  const borrow = async (name) => (await Object.values(shared[name])[0].get())();
  const namesAFile = location.pathname.includes("/tree/");

  async function activate(app) {
    const { Widget } = await borrow("@lumino/widgets");
    const { ServerConnection } = await borrow("@jupyterlab/services");
    const { tocIcon } = await borrow("@jupyterlab/ui-components");
    const settings = app.serviceManager.serverSettings;
    const tab = new Widget();
    Object.assign(tab, { id: "mslab-contents", onAfterShow: refresh, onCloseRequest() {} });
    Object.assign(tab.title, { label: "Contents", icon: tocIcon, className: "mslab-contents-tab" });
    tab.node.tabIndex = -1;
    tab.onActivateRequest = () => tab.node.focus({ preventScroll: true });
    let drawn;
    let opens = {}; // the learner's copy of each lesson

    async function ask(request) {
      const url = `${settings.baseUrl}mslab/contents`;
      const response = await ServerConnection.makeRequest(url, request, settings);
      const reply = await response.json();
      if (!response.ok) throw new Error(reply.message);
      return reply;
    }

    function complain(error) {
      const note = tab.node.querySelector("[role=alert]") ?? tab.node;
      const gone = error instanceof ServerConnection.NetworkError;
      note.textContent = gone ? "The course has stopped. Start it again." : error.message;
      drawn = undefined;
    }

    function refresh() {
      return ask({}).then((reply) => {
        opens = reply.opens;
        if (reply.html !== drawn) tab.node.innerHTML = drawn = reply.html;
      }, complain);
    }

    const open = (path) => app.commands.execute("docmanager:open", { path });
    tab.node.addEventListener("click", (event) => {
      const { path, fresh } = event.target.closest("[data-path], [data-fresh]")?.dataset ?? {};
      if (path || fresh) event.preventDefault();
      if (path) open(path);
      if (fresh && event.detail < 2) { // a double click makes one copy
        const body = JSON.stringify({ lesson: fresh });
        ask({ method: "POST", body }).then((reply) => open(reply.path), complain);
      }
    });
    // Lessons link to each other by the names that they were handed out with.
    document.addEventListener("click", (event) => {
      const link = event.target.closest?.(".jp-MarkdownCell a[href]");
      const lesson = link?.pathname?.split("/").pop();
      if (!Object.hasOwn(opens, lesson) || link.origin !== location.origin || link.hash) return;
      event.preventDefault();
      event.stopPropagation();
      refresh().then(() => open(opens[lesson]));
    }, true);
    addEventListener("focus", () => tab.isVisible && refresh());
    tab.node.addEventListener("pointerenter", refresh);

    app.restored.then(async () => {
      const [first] = app.shell.widgets("main");
      const place = first ? { ref: first.id, mode: "tab-before" } : {};
      app.shell.add(tab, "main", { ...place, activate: !namesAFile });
      await refresh();
      if (namesAFile) return;
      // JupyterLab fills an empty window with its launcher, which a beginner does not need.
      for (const other of [...app.shell.widgets("main")]) {
        if (other.id.startsWith("launcher") || other.content?.id.startsWith("launcher")) other.close();
      }
      app.shell.activateById(tab.id);
    });
  }

  // The seal stays in the cell's text, so the cell can be copied, and runs in any program.
  const SEAL = /(from mslab_course import run_sealed\s+)?run_sealed\(\s*"""[\w\s+/=:]*""", globals\(\)\)/;

  async function hidingSeals() {
    const { IEditorExtensionRegistry, EditorExtensionRegistry } = await borrow("@jupyterlab/codemirror");
    const { Decoration, EditorView, WidgetType } = await borrow("@codemirror/view");
    class Note extends WidgetType {
      toDOM() {
        const note = document.createElement("span");
        note.style.cssText = "font-family: var(--jp-ui-font-family); color: var(--jp-ui-font-color2)";
        note.textContent = "Press Shift + Enter to run this cell. Its code holds the answers, so it is hidden.";
        return note;
      }
    }
    const hidden = Decoration.replace({ widget: new Note() });
    function seals({ doc }) {
      const seal = SEAL.exec(doc.toString());
      return Decoration.set(seal ? [hidden.range(seal.index, seal.index + seal[0].length)] : []);
    }
    const extension = [
      EditorView.decorations.compute(["doc"], seals),
      EditorView.atomicRanges.of((view) => seals(view.state)),
    ];
    const factory = ({ inline }) => (inline ? EditorExtensionRegistry.createImmutableExtension(extension) : null);
    return {
      id: "mslab-contents:seals",
      autoStart: true,
      requires: [IEditorExtensionRegistry],
      activate: (_, editors) => editors.addExtension({ name: "mslab-seals", factory }),
    };
  }

  (window._JUPYTERLAB ??= {})["mslab-contents"] = {
    init: (scope) => void (shared = scope),
    async get() {
      const plugins = [{ id: "mslab-contents:tab", autoStart: true, activate }, await hidingSeals()];
      return () => ({ __esModule: true, default: plugins });
    },
  };
})();
