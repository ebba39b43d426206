// The header, and the choice of tab. The address's fragment holds the tab, its chosen item and what to point out
// in that item's timeline, as in #slowest/3/thread=4242.

const hasSpans = data.kinds.length > 0;
const tabs = [
  (hasSpans || data.cases.length > 0) && {
    id: "slowest",
    name: hasSpans ? "Slow spans" : "Slow wake-ups",
    make: () => new SlowestTab("slowest", data.cases, data.kinds),
  },
  data.wakeups.length > 0 && {
    id: "wakeups",
    name: "Slow wake-ups",
    make: () => new SlowestTab("wakeups", data.wakeups, []),
  },
  data.profiles.length > 0 && { id: "profiles", name: "Flame graphs", make: () => new ProfilesTab() },
  data.threads.length > 0 && { id: "threads", name: "Threads", make: threadsTab },
  { id: "events", name: "Events", make: eventsTab },
].filter(Boolean);
let currentTab = null;

function route() {
  const [id, index, highlight] = (location.hash.slice(1) || data.first_tab).split("/");
  const tab = tabs.find((candidate) => candidate.id === id) ?? tabs[0];
  tab.view ??= tab.make();
  if (tab !== currentTab)
    document.getElementById("main").replaceChildren(...tab.view.elements.filter(Boolean));
  currentTab = tab;
  showTip();
  for (const other of tabs) other.link.setAttribute("aria-current", other === tab);
  if (!tab.view.choose) return;
  tab.view.choose(Number(index), new URLSearchParams(highlight));
  // So the tab's link leads back to what was chosen.
  tab.link.hash = `${tab.id}/${tab.view.index}`;
}

document.title = `${data.title} · weft`;
document.getElementById("title").textContent = data.title;
document.getElementById("facts").textContent = data.facts;
document.getElementById("notes").append(...data.notes.map((note) => html("p.note", {}, note)));
for (const tab of tabs)
  tab.link = document.getElementById("tabs").appendChild(html("a", { href: `#${tab.id}` }, tab.name));
addEventListener("hashchange", route);
addEventListener("keydown", (event) => currentTab.view.onKey?.(event));
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => currentTab.view.timeline?.draw());
route();
