// The header, the two tabs that are only tables, and the choice of tab, which the address's fragment holds.

function tableTab(headings, rows, omitted) {
  const rest = omitted > 0 && html("p.quiet", {}, `And ${formatCount(omitted)} smaller.`);
  return { elements: [html("section.card", {}, table(headings, rows, 0), rest)] };
}

function threadsTab() {
  const row = (thread) => [
    threadName(thread),
    shareBar(
      thread.ns.map((ns, state) => [states[state], ns]),
      thread.ns.reduce((sum, ns) => sum + ns),
    ),
    ...thread.ns.map((ns) => (ns > 0 ? formatDuration(ns) : "")),
    formatCount(thread.switches),
    thread.worst_latency > 0 && formatDuration(thread.worst_latency),
  ];
  const keys = states.map((state) => html(`span.key.${state}`, {}, state));
  return tableTab(
    ["thread", "", ...keys, "switches", "slowest wake-up"],
    data.threads.map(row),
    data.omitted_threads,
  );
}

function eventsTab() {
  const row = ([name, count]) => [name, formatCount(count), formatPercent(count, data.events)];
  return tableTab(["event", "count", "share"], data.counts.map(row), data.omitted_counts);
}

const hasSpans = data.kinds.length > 0;
const tabs = [
  (hasSpans || data.cases.length > 0) && {
    id: "slowest",
    name: hasSpans ? "Slow spans" : "Slow wake-ups",
    make: () => new SlowestTab(),
  },
  data.profiles.length > 0 && { id: "profiles", name: "Flame graphs", make: () => new ProfilesTab() },
  data.threads.length > 0 && { id: "threads", name: "Threads", make: threadsTab },
  { id: "events", name: "Events", make: eventsTab },
].filter(Boolean);
let currentTab = null;

function route() {
  const [id, index] = (location.hash.slice(1) || data.first_tab).split("/");
  const tab = tabs.find((candidate) => candidate.id === id) ?? tabs[0];
  tab.view ??= tab.make();
  if (tab !== currentTab)
    document.getElementById("main").replaceChildren(...tab.view.elements.filter(Boolean));
  currentTab = tab;
  tab.view.choose?.(Number(index));
  for (const other of tabs) other.link.setAttribute("aria-current", other === tab);
  showTip();
}

document.title = `${data.title} · weft`;
document.getElementById("title").textContent = data.title;
document.getElementById("facts").textContent = data.facts;
document.getElementById("notes").append(...data.notes.map((note) => html("p.note", {}, note)));
for (const tab of tabs)
  tab.link = document.getElementById("tabs").appendChild(html("a", { href: `#${tab.id}` }, tab.name));
addEventListener("hashchange", route);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", route);
route();
