// The tabs of the slowest spans and of the slowest wake-ups. A wake-up is an item that has no name.

const caseTitle = (item) => `${item.name} ${item.detail}`.trim();

function caseLink(item, index, tab) {
  const shares = item.causes.map((cause) => [cause.state, cause.ns]);
  const label = html(
    "span.clipped.grow",
    { title: caseTitle(item) },
    item.detail,
    tab.kinds.length > 1 && html("span.quiet", {}, ` ${item.name}`),
  );
  return html(
    "a.case",
    { href: `#${tab.id}/${index}`, "data-case": index },
    html("div.row", {}, html("b.number", {}, formatLength(item)), label, causeBadge(item)),
    shareBar(shares, tab.items[0].ns),
  );
}

function omissions({ whole, lanes }) {
  const omitted = lanes.reduce((sum, lane) => sum + lane.omitted, 0);
  const what = [omitted > 0 && countOf(omitted, "item"), whole.omits_threads && "the less active threads"];
  return [
    whole.losses.length > 0 && html("div.quiet", {}, "Events were lost where the timeline is shaded red."),
    html(
      "div.quiet.omitted",
      {},
      what.some(Boolean) && `Left out: ${what.filter(Boolean).join(", and ")}. `,
      "For all its events: ",
      html("code.command", {}, `${whole.command} ${data.trace_arguments}`),
    ),
  ];
}

function caseView(item) {
  const timeline = new Timeline(item);
  const button = (text, title, onclick) => html("button.control", { title, onclick }, text);
  const kind = data.kinds.find(({ name }) => name === item.name);
  const ratio =
    kind && !kind.is_partial && item.ns >= 2 * kind.median && kind.median > 0 && Math.round(item.ns / kind.median);
  const comparison = ratio ? `, ${formatCount(ratio)} times the median` : "";
  const about = `${formatLength(item)}${comparison}; on ${threadName(item)}, ${formatDuration(item.begin)} into the trace`;
  const remarks = [
    item.is_unfinished && "It is unfinished: the trace does not have its end.",
    item.is_tail_call && "It is timed up to a tail call: the function that it jumped to went on.",
    item.crossing && `${item.crossing}.`,
    item.caveat,
  ].filter(Boolean);
  const view = html(
    "section.card.chosen",
    {},
    html("div.row.wrapping", {}, html("h2", {}, caseTitle(item)), html("span.quiet", {}, about)),
    remarks.length > 0 && html("div.quiet.remarks", {}, remarks.join(" ")),
    partsView(item),
    timeline.canvas,
    html(
      "div.row.wrapping",
      {},
      states.map((state) => html(`span.key.quiet.${state}`, {}, state)),
      html("span.key.quiet.idle", {}, "other waits"),
      html("span.quiet", {}, html("span.accent", {}, "▲"), " event"),
      html("span.quiet.grow", {}, "↑ wake-up"),
      html(
        "span.row",
        {},
        html("span.quiet", {}, "Scroll to zoom"),
        button("+", "Zoom in", () => timeline.zoom(2)),
        button("−", "Zoom out", () => timeline.zoom(0.5)),
        button("All", "Show all", () => timeline.show()),
      ),
    ),
    omissions(timeline),
  );
  return { timeline, view };
}

class SlowestTab {
  index = 0;

  constructor(id, items, kinds) {
    Object.assign(this, { id, items, kinds });
    this.links = items.map((item, index) => caseLink(item, index, this));
    this.list = html("div.card.list", {}, this.links);
    this.detail = html("div.stacked", {});
    this.elements = [
      kinds.length > 0 && html("div.kinds", {}, kinds.map(kindCard)),
      items.length > 0 && html("div.cases", {}, this.list, this.detail),
    ];
  }

  /** An unknown index changes nothing. Choosing the current item again keeps its zoom. */
  choose(index, highlight) {
    if (this.items.length === 0) return;
    index = this.items[index] ? index : this.index;
    if (index !== this.index || !this.timeline) {
      const { timeline, view } = caseView(this.items[index]);
      Object.assign(this, { index, timeline });
      this.detail.replaceChildren(view);
    }
    this.timeline.highlight(Number(highlight.get("thread") ?? NaN), data.counts[highlight.get("event")]?.[0]);
    for (const element of document.querySelectorAll("[data-case]")) {
      element.setAttribute("aria-current", Number(element.dataset.case) === index);
    }
    // scrollIntoView() would move the whole page too.
    const [link, list] = [this.links[index], this.list].map((element) => element.getBoundingClientRect());
    this.list.scrollTop += Math.min(link.top - list.top, 0) + Math.max(link.bottom - list.bottom, 0);
  }
}
