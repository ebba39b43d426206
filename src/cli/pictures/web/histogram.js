/** One kind of span: its figures, and its histogram with a dot for each span that is explained. */
function kindCard(kind) {
  const floor = 66;
  const tallest = 42;
  const logarithm = (ns) => Math.log(Math.max(ns, 1));
  const low = logarithm(kind.buckets[0][0]) - 0.3;
  const high = logarithm(kind.buckets.at(-1)[1]) + 0.3;
  const place = (ns) => (100 * (logarithm(ns) - low)) / (high - low);
  const x = (ns) => `${place(ns)}%`;
  const most = Math.max(...kind.buckets.map(([, , count]) => count));

  // A logarithmic height keeps one slow span in sight beside a million quick ones.
  const bars = kind.buckets.map(([from, to, count]) => {
    const height = (tallest * Math.log(count + 1)) / Math.log(most + 1);
    const width = `${0.88 * (place(to) - place(from))}%`;
    const text = `${countOf(count, "span")} from ${formatDuration(from)} to ${formatDuration(to)}`;
    return svg("rect", {
      class: "bucket",
      x: x(from),
      y: floor - height,
      width,
      height,
      rx: 1,
      ...withTip(() => text),
    });
  });

  const ticks = [];
  const steps = high - low > 6 ? [1] : high - low > 2 ? [1, 2, 5] : [1, 1.5, 2, 3, 4, 5, 7];
  for (let power = 1; logarithm(power) < high; power *= 10) {
    for (const ns of steps.map((step) => step * power).filter((ns) => place(ns) > 2 && place(ns) < 98)) {
      ticks.push(svg("line", { x1: x(ns), x2: x(ns), y1: floor, y2: floor + 4 }));
      ticks.push(svg("text", { x: x(ns), y: floor + 16, "text-anchor": "middle" }, formatTick(ns)));
    }
  }

  // Dots that would hide each other take turns in two rows.
  let previous = { place: Infinity, row: 0 };
  const dots = data.cases.map((item, index) => {
    if (item.name !== kind.name) return null;
    previous = { place: place(item.ns), row: previous.place - place(item.ns) < 1.5 ? 1 - previous.row : 0 };
    const attributes = {
      class: item.state,
      cx: x(item.ns),
      cy: 7 + 9 * previous.row,
      r: 4.5,
      "data-case": index,
    };
    const describe = () => `${item.detail}: ${formatDuration(item.ns)}, ${item.cause}`;
    return svg("circle", {
      ...attributes,
      onclick: () => (location.hash = `slowest/${index}`),
      ...withTip(describe),
    });
  });

  const figure = (name, ns) => html("span", {}, html("span.quiet", {}, `${name} `), formatDuration(ns));
  return html(
    "section.card.kind",
    {},
    html(
      "div.row.wrapping",
      {},
      html("h3.clipped", {}, kind.name),
      html("span.quiet.grow", {}, countOf(kind.count, "span")),
      figure("median", kind.median),
      figure("p99", kind.p99),
      figure("max", kind.max),
    ),
    svg(
      "svg",
      { class: "histogram", role: "img", "aria-label": "Histogram of the durations, on logarithmic axes" },
      svg("line", { x1: 0, x2: "100%", y1: floor, y2: floor }),
      svg("text", { x: 0, y: 11, opacity: 0.7 }, "log scales"),
      ticks,
      bars,
      dots.reverse(),
    ),
  );
}
