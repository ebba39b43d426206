// Text from the trace reaches the document only as text nodes, which these functions make.

/** The data that src/present/page/page_data.cpp wrote. Times are nanoseconds from the first event. */
const data = JSON.parse(document.getElementById("data").textContent);
const states = ["running", "runnable", "blocked", "unknown"];

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else node.setAttribute(name, value);
  }
  node.append(...children.flat(Infinity).filter((child) => child));
  return node;
}

/** `tag` can have classes, as in "div.row.quiet". Children that are empty or false are left out. */
function html(tag, attributes, ...children) {
  const [name, ...classes] = tag.split(".");
  return fill(document.createElement(name), { class: classes.join(" "), ...attributes }, children);
}

function svg(name, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", name), attributes, children);
}

const unitOf = (ns) =>
  [
    [1e9, "s"],
    [1e6, "ms"],
    [1e3, "us"],
  ].find(([least]) => Math.abs(ns) >= least) ?? [1, "ns"];

const decimalFormats = [0, 1, 2].map(
  (digits) =>
    new Intl.NumberFormat("en-US", {
      minimumFractionDigits: digits,
      maximumFractionDigits: digits,
      roundingMode: "halfEven",
      useGrouping: false,
    }),
);

/** Rounds as weft's text does, where 1,250 ns is 1.2 us: by the number's exact value, and a tie to even. */
const formatDecimal = (number, digits) => decimalFormats[digits].format(number.toFixed(60));

function formatDuration(ns) {
  const [size, unit] = unitOf(ns);
  return `${formatDecimal(ns / size, { ns: 0, s: 2 }[unit] ?? 1)} ${unit}`;
}

/** The duration of a span that may have lasted longer. */
const formatLeast = (ns, isLeast) => `${isLeast ? "at least " : ""}${formatDuration(ns)}`;
const formatLength = (item) => formatLeast(item.ns, item.is_unfinished || item.is_tail_call);

/** For an axis, which has round numbers. */
function formatTick(ns) {
  const [size, unit] = unitOf(ns);
  return ns === 0 ? "0" : `${Number((ns / size).toFixed(9))} ${unit}`;
}

const formatCount = (count) => count.toLocaleString("en-US");
const countOf = (count, noun) => `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
const formatPercent = (part, whole) => `${formatDecimal((100 * part) / (whole || 1), 1)}%`;
const totalTime = (parts) => parts.reduce((sum, part) => sum + part.ns, 0);
const threadName = ({ comm, tid }) => `${comm || "thread"} ${tid}`;

/** A bar of [state, amount] pairs, as wide as their share of `whole`. */
function shareBar(shares, whole) {
  const piece = ([state, amount]) =>
    html(`span.${state}`, { style: `width: ${(100 * amount) / (whole || 1)}%` });
  return html("div.shares", {}, shares.map(piece));
}

/** A stack's frames, innermost first. With a `limit`, the kernel's and the outermost are left out. */
function frameList(stack, limit = Infinity) {
  const { frames, own, user } = data.stacks[stack];
  const first = frames.length > limit && user < frames.length ? Math.max(user, own - 3) : 0;
  const rows = frames.slice(first, first + limit).map((frame, index) => {
    const [name, source] = data.frames[frame];
    const tag = first + index === own ? "span.own" : "span";
    return html("div.clipped", {}, html(tag, {}, name), html("span.source", {}, source));
  });
  return html("div.frames", {}, rows, first + limit < frames.length && "…");
}

/** The innermost function of the user's own code, or "". */
function ownFunction(stack) {
  const { frames, own } = data.stacks[stack];
  return own < 0 ? "" : data.frames[frames[own]][0];
}

const tip = document.getElementById("tip");

/** Shows the contents beside the pointer, or with none hides the tip. */
function showTip(pointer, ...contents) {
  tip.replaceChildren(html("div", {}, contents));
  tip.hidden = !tip.textContent;
  if (tip.hidden) return;
  tip.style.left = "0";
  const beside = (at, size, room) => Math.max(4, at + 14 + size < room ? at + 14 : at - 10 - size);
  tip.style.top = `${beside(pointer.clientY, tip.offsetHeight, innerHeight)}px`;
  tip.style.left = `${beside(pointer.clientX, tip.offsetWidth, innerWidth)}px`;
}

/** The attributes of an element that has a tip. */
const withTip = (describe) => ({
  onpointermove: (event) => showTip(event, describe(event)),
  onpointerleave: showTip,
});
