// The tab of the slowest spans, or in a trace without spans, of the slowest wake-ups.

const causeBadge = ({ state, cause }) => html(`span.cause.${state}`, {}, cause);

function caseLink(item, index) {
  const shares = item.parts.map((part) => [part.state, part.ns]);
  const label = html(
    "span.clipped.grow",
    {},
    item.detail,
    data.kinds.length > 1 && html("span.quiet", {}, ` ${item.name}`),
  );
  return html(
    "a.case",
    { href: `#slowest/${index}`, "data-case": index },
    html("div.row", {}, html("b.number", {}, formatDuration(item.ns)), label, causeBadge(item)),
    shareBar(shares, data.cases[0].ns),
  );
}

function functionTable(functions) {
  const isCompared = functions.some(({ typical }) => typical !== undefined);
  const row = ({ name, ns, typical }) => [
    formatDuration(ns),
    isCompared && formatDuration(typical ?? 0),
    name,
  ];
  return table(["here", isCompared && "typically", "function"], functions.map(row), 2);
}

/** A part in the words of `weft explain`. A click shows its stacks, and what the other party did meanwhile. */
function partView(part) {
  const stack = (heading, id) => id > 0 && html("div", {}, html("div.quiet", {}, heading), frameList(id));
  const stacks = [
    stack(part.state === "running" ? "Its hottest stack" : "Where it left the CPU", part.stack),
    stack(`Where ${part.other} was`, part.other_stack),
  ];
  return html(
    "details.part",
    {},
    html(
      "summary",
      {},
      html("span.column", {}, causeBadge(part)),
      html(
        "span",
        {},
        part.lines.map((line) => html("div", {}, line)),
      ),
    ),
    html(
      "div.inside",
      {},
      part.functions.length > 0 && functionTable(part.functions),
      part.meanwhile.length > 0 && [
        html("div.quiet", {}, `Meanwhile, ${part.other}:`),
        part.meanwhile.map(partView),
      ],
      html(
        "div.stacks",
        {},
        stacks.some(Boolean) ? stacks : html("span.quiet", {}, "No stack was recorded."),
      ),
    ),
  );
}

function partsView({ parts, ns }) {
  const shown = parts.filter((part, index) => index === 0 || part.ns >= ns / 20);
  const total = (some) => some.reduce((sum, part) => sum + part.ns, 0);
  const dropped =
    ns > total(parts) && html("div.quiet", {}, `And ${formatDuration(ns - total(parts))} more.`);
  const rest = html(
    "details.part",
    {},
    html("summary.quiet", {}, `${formatDuration(ns - total(shown))} in shorter parts`),
    html("div.inside", {}, parts.slice(shown.length).map(partView), dropped),
  );
  return html("div.parts", {}, shown.map(partView), ns > total(shown) && rest);
}

function omissions({ timeline }) {
  const omitted = timeline.lanes.reduce((sum, lane) => sum + lane.omitted, 0);
  const what = [
    omitted > 0 && countOf(omitted, "short item"),
    timeline.omits_threads && "the less active threads",
  ];
  const command = html("code", {}, `weft report ${timeline.range}`);
  return [
    timeline.losses.length > 0 && html("div.quiet", {}, "Events were lost where the timeline is shaded red."),
    what.some(Boolean) &&
      html(
        "div.quiet.omitted",
        {},
        `Left out: ${what.filter(Boolean).join(", and ")}. `,
        command,
        " has all.",
      ),
  ];
}

function caseView(item) {
  const timeline = new Timeline(item);
  const button = (text, title, onclick) => html("button.control", { title, onclick }, text);
  const kind = data.kinds.find(({ name }) => name === item.name);
  const ratio = kind && item.ns >= 2 * kind.median && kind.median > 0 && Math.round(item.ns / kind.median);
  const comparison = ratio ? `, ${formatCount(ratio)} times the median` : "";
  const about = `${formatDuration(item.ns)}${comparison}; on ${threadName(item)}, ${formatDuration(item.begin)} into the trace`;
  const view = html(
    "section.card.chosen",
    {},
    html(
      "div.row.wrapping",
      {},
      html("h2", {}, `${item.name} ${item.detail}`.trim()),
      html("span.quiet", {}, about),
    ),
    partsView(item),
    timeline.canvas,
    html(
      "div.row.wrapping",
      {},
      states.map((state) => html(`span.key.quiet.${state}`, {}, state)),
      html("span.key.quiet.idle", {}, "other waits"),
      html("span.quiet", {}, html("span.accent", {}, "▲"), " event"),
      html("span.quiet.grow", {}, "↑ wake-up"),
      html("span.quiet", {}, "Scroll to zoom"),
      button("+", "Zoom in", () => timeline.zoom(2)),
      button("−", "Zoom out", () => timeline.zoom(0.5)),
      button("All", "Show all", () => timeline.show()),
    ),
    omissions(item),
  );
  return { timeline, view };
}

class SlowestTab {
  constructor() {
    this.detail = html("div.stacked", {});
    this.elements = [
      data.kinds.length > 0 && html("div.kinds", {}, data.kinds.map(kindCard)),
      data.cases.length > 0 &&
        html("div.cases", {}, html("div.card.list", {}, data.cases.map(caseLink)), this.detail),
    ];
  }

  choose(index) {
    if (data.cases.length === 0) return;
    index = data.cases[index] ? index : 0;
    const { timeline, view } = caseView(data.cases[index]);
    this.timeline = timeline;
    this.detail.replaceChildren(view);
    for (const element of document.querySelectorAll("[data-case]")) {
      element.setAttribute("aria-current", Number(element.dataset.case) === index);
    }
  }
}
