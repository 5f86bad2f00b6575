// A JupyterLab extension without a build step: the Contents tab, whose page the server draws
// (contents.py), and sealed cells that unfold without their seal.
// Browsers cache this file for good, so a change needs a new number in its name.
(() => {
  let shared; // the packages that JupyterLab shares with its extensions
  const borrow = async (name) => (await Object.values(shared[name])[0].get())();
  const namesAFile = location.pathname.includes("/tree/");
  const words = JSON.parse(document.getElementById("jupyter-config-data").textContent).mslabWords;

  async function activate(app, documents, registry) {
    const { Widget } = await borrow("@lumino/widgets");
    const { ServerConnection } = await borrow("@jupyterlab/services");
    const { tocIcon } = await borrow("@jupyterlab/ui-components");
    const settings = app.serviceManager.serverSettings;
    document.head.append(Object.assign(document.createElement("link"), { rel: "stylesheet", href: `${settings.baseUrl}mslab/font.css` }));
    const tab = new Widget();
    Object.assign(tab, { id: "mslab-contents", onAfterShow: refresh, onCloseRequest() {} });
    Object.assign(tab.title, { label: words.tab, icon: tocIcon, className: "mslab-contents-tab" });
    tab.node.tabIndex = -1;
    tab.onActivateRequest = () => tab.node.focus({ preventScroll: true });
    let drawn;
    let opens = {}; // the learner's copy of each lesson
    let switching = false;
    let told = 0; // a page that was asked for before a message must not wipe it

    async function ask(request) {
      const url = `${settings.baseUrl}mslab/contents`;
      const response = await ServerConnection.makeRequest(url, request, settings);
      const reply = await response.json();
      if (!response.ok) throw new Error(reply.message);
      return reply;
    }

    function tell(text) {
      (tab.node.querySelector("[role=alert]") ?? tab.node).textContent = text;
      drawn = undefined;
      told += 1;
    }
    const complain = (error) => tell(error instanceof ServerConnection.NetworkError ? words.stopped : error.message);

    // The server translates the files, and JupyterLab changes its menus only as the page loads.
    async function switchTo(language) {
      const files = new Set([...app.shell.widgets("main")].map((each) => documents.contextForWidget(each)));
      files.delete(undefined);
      // What a running cell has yet to show would be lost with the page.
      const isBusy = (file) => file.sessionContext.session?.kernel?.status === "busy";
      if ([...files].some(isBusy)) throw new Error(words.busy);
      tell(words.switching);
      for (const file of files) {
        if (file.model.dirty) await file.save().catch(() => Promise.reject(new Error(words.unsaved)));
      }
      document.body.inert = true; // nothing is typed between the saving and the loading
      await ask({ method: "POST", body: JSON.stringify({ language }) }).finally(() => (document.body.inert = false));
      // A language from JupyterLab's own Settings menu would overrule the server's.
      const menus = await registry.load("@jupyterlab/translation-extension:plugin");
      if (menus.user.locale) await menus.remove("locale");
      location.reload();
    }

    function refresh() {
      const before = told;
      return ask({}).then((reply) => {
        opens = reply.opens;
        if (reply.html !== drawn && told === before && !switching) tab.node.innerHTML = drawn = reply.html;
      }, complain);
    }

    const open = (path) => app.commands.execute("docmanager:open", { path });
    tab.node.addEventListener("click", (event) => {
      const { path, fresh } = event.target.closest("[data-path], [data-fresh]")?.dataset ?? {};
      if (path || fresh) event.preventDefault();
      if (path) open(path);
      const { language } = event.target.closest("[data-language][aria-pressed=false]")?.dataset ?? {};
      if (language && !switching) {
        switching = true;
        switchTo(language).catch(complain).finally(() => (switching = false));
      }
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
        note.textContent = words.sealed;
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
      const { IDocumentManager } = await borrow("@jupyterlab/docmanager");
      const { ISettingRegistry } = await borrow("@jupyterlab/settingregistry");
      const requires = [IDocumentManager, ISettingRegistry];
      const plugins = [{ id: "mslab-contents:tab", autoStart: true, requires, activate }, await hidingSeals()];
      return () => ({ __esModule: true, default: plugins });
    },
  };
})();
