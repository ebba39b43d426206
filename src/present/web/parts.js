// What the time of a span or a wake-up went to.

const causeBadge = ({ state, cause }) => html(`span.cause.${state}`, {}, cause);

function functionTable(functions) {
  const isCompared = functions.some(({ typical }) => typical !== undefined);
  const row = ({ name, ns, typical = 0 }) => [
    durationCell(ns),
    cell(typical, isCompared && formatDuration(typical)),
    cell(name, name),
  ];
  return table(["here", isCompared && "typically", "function"], functions.map(row), 2, 0);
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

/** A line that opens to show those of its parts that the page has. */
function foldedParts(summary, parts, ns) {
  const dropped = ns - totalTime(parts);
  const rest = `${parts.length > 0 ? "And " : ""}${formatDuration(dropped)} in parts that the page leaves out.`;
  return html(
    "details.part",
    {},
    html("summary.quiet", {}, summary),
    html("div.inside", {}, parts.map(partView), dropped > 0 && html("div.quiet", {}, rest)),
  );
}

/** As in `weft explain`: by cause, longest first, with whatever is under 5% folded away. */
function partsView({ causes, parts, ns }) {
  const least = Math.floor(ns / 20);
  const mainCauses = causes.filter((cause, index) => index === 0 || cause.ns >= least);
  const shown = [];
  let restTime = ns;
  const views = mainCauses.map((cause) => {
    const own = parts.filter((part) => part.cause === cause.cause);
    const main = own.filter((part, index) => index === 0 || part.ns >= least);
    const moreTime = cause.ns - totalTime(main);
    const hasMore = moreTime > least;
    shown.push(...(hasMore ? own : main));
    restTime -= hasMore ? cause.ns : totalTime(main);
    const more = `and ${formatDuration(moreTime)} in ${countOf(cause.part_count - main.length, "more such part")}`;
    return [
      main.map(partView),
      hasMore && foldedParts([html("span.column", {}), more], own.slice(main.length), moreTime),
    ];
  });
  const rest = parts.filter((part) => !shown.includes(part));
  return html(
    "div.parts",
    {},
    views,
    restTime > 0 && foldedParts(`${formatDuration(restTime)} in shorter parts`, rest, restTime),
  );
}
