// The Contents tab: a JupyterLab extension without a build step. The server draws the page
// (contents.py). Browsers cache this file for good, so a change needs a new number in its name.
(() => {
  let shared; // the packages that JupyterLab shares with its extensions
  const borrow = async (name) => (await Object.values(shared[name])[0].get())();
  const namesAFile = location.pathname.includes("/tree/");

  async function activate(app) {
    const { Widget } = await borrow("@lumino/widgets");
    const { ServerConnection } = await borrow("@jupyterlab/services");
    const settings = app.serviceManager.serverSettings;
    const tab = new Widget();
    Object.assign(tab, { id: "mslab-contents", onAfterShow: refresh, onCloseRequest() {} });
    tab.title.label = "Contents";
    tab.node.tabIndex = -1;
    let drawn;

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
      return ask({}).then(({ html }) => {
        if (html !== drawn) tab.node.innerHTML = drawn = html;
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

  const plugin = { id: "mslab-contents:tab", autoStart: true, activate };
  (window._JUPYTERLAB ??= {})["mslab-contents"] = {
    init: (scope) => void (shared = scope),
    get: async () => () => ({ __esModule: true, default: plugin }),
  };
})();
