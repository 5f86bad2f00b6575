// The viewer as a page of its own: requests go to the server, and the address names the tab.
import { Insight } from "./insight.js";

async function askServer(request) {
  const sent = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(request) };
  try {
    return await (await fetch("ask", sent)).json();
  } catch {
    return { trouble: "The viewer does not answer. Start it again with `mslab insight start`." };
  }
}

const darkness = matchMedia("(prefers-color-scheme: dark)");
(darkness.onchange = () => (document.documentElement.dataset.jpThemeLight = !darkness.matches))();

const viewer = new Insight(askServer, (view) => history.replaceState(null, "", `#${view}`));
document.body.append(viewer.node);
(window.onhashchange = () => viewer.open(location.hash.slice(1)))();
