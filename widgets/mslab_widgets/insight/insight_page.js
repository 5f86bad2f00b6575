// The viewer as a page of its own: requests go to the server, and the address names the tab.
import { Insight } from "./insight.js";
import { tr } from "../common/translation.js";

async function askServer(request) {
  const sent = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(request) };
  try {
    const response = await fetch(`ask${location.search}`, sent); // which holds the token
    return response.ok ? await response.json() : { trouble: await response.text() };
  } catch {
    return { trouble: tr("The viewer does not answer. Start it again with `mslab insight start`, and open the address that it prints.") };
  }
}

const darkness = matchMedia("(prefers-color-scheme: dark)");
(darkness.onchange = () => (document.documentElement.dataset.jpThemeLight = !darkness.matches))();

const viewer = new Insight(askServer, location.search, (view) => history.replaceState(null, "", `#${view}`));
document.body.append(viewer.node);
(window.onhashchange = () => viewer.open(location.hash.slice(1)))();
