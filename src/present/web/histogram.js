const dotPitch = 11;

/**
 * Places dots so that none hides another. `wanted` has their true places in pixels, from right to left. Close dots
 * go one above the other, and only a crowd is also spread sideways. Returns each one's x and row.
 */
function placeDots(wanted, width) {
  const usualRows = 5;
  for (let rowCount = 1; ; ++rowCount) {
    const free = Array(rowCount).fill(Infinity);
    const dots = wanted.map((limit) => {
      const x = Math.min(limit, Math.max(...free));
      const row = free.findIndex((edge) => edge >= x);
      free[row] = x - dotPitch;
      return { x, row };
    });
    // Dots that were pushed past the left edge move back in, and push their neighbours.
    free.fill(dotPitch / 2);
    for (const dot of dots.toReversed()) {
      dot.x = Math.max(dot.x, free[dot.row]);
      free[dot.row] = dot.x + dotPitch;
    }
    const isFaithful = dots.every(({ x }, index) => Math.abs(wanted[index] - x) <= dotPitch / 2);
    const hasRoom = rowCount >= usualRows && rowCount * width >= 2 * dots.length * dotPitch;
    if (isFaithful || hasRoom) return dots;
  }
}

/** A dot for each explained span of a kind, above its histogram. `place` gives a duration's place in percent. */
function dotStrip(kind, place) {
  const dots = data.cases.flatMap((item, index) => {
    if (item.name !== kind.name) return [];
    const element = svg("circle", {
      class: `${item.state}${item.is_unfinished ? " unfinished" : ""}`,
      r: 4.5,
      "data-case": index,
      onclick: () => (location.hash = `slowest/${index}`),
      ...withTip(() => `${item.detail}: ${formatLength(item)}, ${item.cause}`),
    });
    return { element, percent: place(item.ns) };
  });
  const strip = svg(
    "svg",
    { class: "dots", height: dotPitch, "aria-hidden": true },
    dots.map(({ element }) => element),
  );
  let laidOutWidth = 0;
  const layOut = () => {
    if (strip.clientWidth === 0 || strip.clientWidth === laidOutWidth) return;
    laidOutWidth = strip.clientWidth;
    const places = placeDots(
      dots.map(({ percent }) => (percent * laidOutWidth) / 100),
      laidOutWidth,
    );
    const rowCount = 1 + Math.max(0, ...places.map(({ row }) => row));
    strip.setAttribute("height", rowCount * dotPitch);
    dots.forEach(({ element }, index) =>
      fill(element, { cx: places[index].x, cy: (rowCount - places[index].row - 0.5) * dotPitch }, []),
    );
  };
  // A new height must wait for the next frame, as an observer may not resize what it is being told about.
  new ResizeObserver(() => requestAnimationFrame(layOut)).observe(strip);
  queueMicrotask(layOut);
  return strip;
}

/** One kind of span: its figures, and its histogram with a dot for each span that is explained. */
function requestTable(requests) {
  const row = ([name, count, ...times]) => [cell(name, name), countCell(count), ...times.map(durationCell)];
  return html(
    "details.requests",
    {},
    html("summary.quiet", {}, `By name (${formatCount(requests.length)})`),
    table(["request", "count", "median", "p99", "max"], requests.map(row), 0, 4),
  );
}

function kindCard(kind) {
  const floor = kind.count > 0 ? 45 : 3;
  const tallest = 42;
  const logarithm = (ns) => Math.log(Math.max(ns, 1));
  // An unfinished span is in no bucket.
  const lengths = [
    ...kind.buckets.flatMap(([from, to]) => [from, to]),
    ...data.cases.filter(({ name }) => name === kind.name).map(({ ns }) => ns),
  ];
  const low = logarithm(Math.min(...lengths)) - 0.3;
  const high = logarithm(Math.max(...lengths)) + 0.3;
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

  const figure = (name) =>
    html("span", {}, html("span.quiet", {}, `${name} `), formatLeast(kind[name], kind.has_tail_calls));
  const counts = [
    kind.count > 0 && countOf(kind.count, kind.is_partial ? "kept slow span" : "span"),
    kind.unfinished > 0 && `${formatCount(kind.unfinished)}${kind.count > 0 ? " more" : ""} unfinished`,
    kind.count > 0 && "on log scales",
  ];
  return html(
    "section.card.kind",
    {},
    html(
      "div.row.wrapping",
      {},
      html("h3.clipped", {}, kind.name),
      html("span.quiet.grow", {}, counts.filter(Boolean).join(", ")),
      kind.count > 0 && html("span.row.wrapping", {}, (kind.is_partial ? ["max"] : ["median", "p99", "max"]).map(figure)),
    ),
    lengths.length > 0 && [
      dotStrip(kind, place),
      svg(
        "svg",
        {
          class: "histogram",
          height: floor + 19,
          role: "img",
          "aria-label": "Histogram of the durations, on logarithmic axes",
        },
        svg("line", { x1: 0, x2: "100%", y1: floor, y2: floor }),
        ticks,
        bars,
      ),
    ],
    kind.over_time.length > 0 && overTimeChart(kind),
    kind.requests.length > 1 && requestTable(kind.requests),
  );
}
