// The tabs of threads and of events, whose rows lead to the timelines.

/** Every timeline's item, slowest first within its tab, with the address that opens it. */
const addressedCases = Object.entries({ slowest: data.cases, wakeups: data.wakeups }).flatMap(
  ([tab, items]) => items.map((item, index) => ({ item, address: `#${tab}/${index}` })),
);

/** The text, as a link to the first timeline that passes one of the tests, which are tried in turn. */
function linkToTimeline(text, highlight, ...tests) {
  for (const test of tests) {
    const found = addressedCases.find(({ item }) => test(item));
    if (!found) continue;
    const title = `The timeline of ${caseTitle(found.item)}`;
    return html("a", { href: [found.address, highlight].filter(Boolean).join("/"), title }, text);
  }
  return text;
}

function tableTab(headings, rows, sortedColumn, omitted) {
  const hasLinks = rows.flat().some(({ contents }) => contents[0] instanceof HTMLAnchorElement);
  const remarks = [
    omitted > 0 && `And ${formatCount(omitted)} smaller.`,
    hasLinks && "Links lead to the timelines that the page has; a larger --top makes more.",
  ].filter(Boolean);
  const footer = remarks.length > 0 && html("p.quiet.footer", {}, remarks.join(" "));
  return { elements: [html("section.card", {}, table(headings, rows, 0, sortedColumn), footer)] };
}

function threadsTab() {
  const row = (thread) => {
    const { tid, ns, worst_latency: latency } = thread;
    const laneIn = (item) => item.timeline.lanes.find((lane) => lane.tid === tid);
    const name = linkToTimeline(
      threadName(thread),
      `thread=${tid}`,
      (item) => item.tid === tid && laneIn(item),
      (item) => laneIn(item)?.is_involved,
      laneIn,
    );
    const shares = ns.map((time, state) => [states[state], time]);
    const wholeTime = ns.reduce((sum, time) => sum + time);
    const isItsWakeup = (item) => !item.name && item.tid === tid;
    return [
      cell(threadName(thread), name),
      cell(0, shareBar(shares, wholeTime)),
      ...ns.map(durationCell),
      countCell(thread.switches),
      countCell(thread.wakeups),
      cell(latency, latency > 0 && linkToTimeline(formatDuration(latency), "", isItsWakeup)),
    ];
  };
  const keys = states.map((state) => html(`span.key.${state}`, {}, state));
  const headings = ["thread", "", ...keys, "switches", "wake-ups", "slowest wake-up"];
  return tableTab(headings, data.threads.map(row), 2, data.omitted_threads);
}

function eventsTab() {
  const eventsIn = new Map(
    addressedCases.map(({ item }) => {
      const marks = item.timeline.lanes.flatMap((lane) => markKinds.flatMap((kind) => lane[kind]));
      return [item, new Set(marks.map(([, , , name]) => data.texts[name]))];
    }),
  );
  const row = ([name, count], index) => {
    const isItsSpan = (item) => name === `${item.name}_begin` || name === `${item.name}_end`;
    const link = linkToTimeline(name, `event=${index}`, isItsSpan, (item) => eventsIn.get(item).has(name));
    return [cell(name, link), countCell(count), cell(count, formatPercent(count, data.events))];
  };
  return tableTab(["event", "count", "share"], data.counts.map(row), 1, data.omitted_counts);
}
