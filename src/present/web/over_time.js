/** A kind of span's latency over time, on a logarithmic axis, with a dot for each span that is explained. */
function overTimeChart(kind) {
  const periods = kind.over_time.map(([begin, end, count, median, p99, max]) => ({ begin, end, count, median, p99, max }));
  const [top, floor] = [6, 66];
  const [first, last] = [periods[0].begin, periods.at(-1).end];
  const explained = data.cases
    .map((item, index) => ({ item, index, end: item.begin + item.ns }))
    .filter(({ item, end }) => item.name === kind.name && !item.is_unfinished && end >= first && end <= last);
  const filled = periods.filter(({ count }) => count > 0);
  const logarithm = (ns) => Math.log10(Math.max(ns, 1));
  const low = logarithm(Math.min(...filled.map(({ median }) => median))) - 0.3;
  const high = Math.max(logarithm(Math.max(...filled.map(({ max }) => max))), low + 1);
  const percent = (time) => (100 * (time - first)) / (last - first);
  const y = (ns) => floor - ((floor - top) * (logarithm(ns) - low)) / (high - low);

  const columns = filled.map((period) => {
    const place = { x: `${percent(period.begin)}%`, width: `${0.88 * (percent(period.end) - percent(period.begin))}%` };
    const figures = ["median", "p99", "max"].map((name) => `${name} ${formatDuration(period[name])}`);
    const times = `${formatDuration(Math.max(period.begin, 0))} to ${formatDuration(Math.max(period.end, 0))}`;
    const text = `${times} into the trace: ${countOf(period.count, "span")}, ${figures.join(", ")}`;
    const bar = (name) => svg("rect", { class: name, ...place, y: y(period[name]), height: floor - y(period[name]) });
    return svg("g", { class: "period", ...withTip(() => text) }, ["max", "p99", "median"].map(bar));
  });
  const dots = explained.map(({ item, index, end }) =>
    svg("circle", {
      class: item.state,
      cx: `${percent(end)}%`,
      cy: y(item.ns),
      r: 4,
      onclick: () => (location.hash = `slowest/${index}`),
      ...withTip(() => `${item.detail}: ${formatLength(item)}, ${item.cause}`),
    }),
  );
  const levels = [];
  for (let power = Math.ceil(low); power <= high; power += Math.ceil((high - low) / 4)) {
    const height = y(10 ** power);
    levels.push(svg("line", { x1: 0, x2: "100%", y1: height, y2: height }));
    levels.push(svg("text", { x: -4, y: height + 3, "text-anchor": "end" }, formatTick(10 ** power)));
  }
  const key = (name) => html(`span.key.quiet.${name}`, {}, name);
  return html(
    "div.over-time",
    {},
    svg("svg", { height: floor + 2, role: "img", "aria-label": "Latency over time, on a logarithmic axis" }, levels, columns, dots),
    html(
      "div.row.wrapping",
      {},
      html("span.quiet.grow", {}, `Over ${formatDuration(last - first)}, by ${formatDuration(periods[0].end - first)}`),
      ["median", "p99", "max"].map(key),
    ),
  );
}
