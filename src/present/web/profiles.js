// The tab of flame graphs.

function flameView(profile) {
  const rowHeight = 18;
  const whole = profile.boxes[0][3];
  const weigh = profile.is_time ? formatDuration : formatCount;
  const tips = new Map();
  const boxes = profile.boxes.map(([functionIndex, depth, start, total, count]) => {
    const { name, short, source, classes } = profile.functions[functionIndex];
    const place = {
      x: `${(100 * start) / whole}%`,
      width: `${(100 * total) / whole}%`,
      y: depth * rowHeight,
    };
    const box = svg(
      "svg",
      { class: `box ${classes}`, ...place, height: rowHeight },
      svg("rect", { width: "100%", height: "100%" }),
      svg("text", { x: 5, y: 13 }, short),
    );
    const counted = profile.noun && depth > 0 ? `, ${countOf(count, profile.noun)}` : "";
    tips.set(box, () => [
      html("div", {}, html("b", {}, name), " ", html("span.quiet", {}, source)),
      `${weigh(total)}, ${formatPercent(total, whole)}${counted}`,
    ]);
    return box;
  });
  const height = rowHeight * (1 + Math.max(...profile.boxes.map(([, depth]) => depth)));
  const describe = (event) => tips.get(event.target.closest(".box"))?.();
  const root = svg("svg", { class: "flame", height, ...withTip(describe) }, boxes);
  // The tip follows the keyboard too. The listener is not on the svg element, which it would make a stop for Tab.
  const onkeyup = (event) => {
    const { left, bottom } = event.target.querySelector("rect").getBoundingClientRect();
    showTip({ clientX: left, clientY: bottom - 10 }, describe(event));
  };
  const frame = html("div", { onkeyup, onfocusout: showTip }, root);
  const graph = new FlameGraph(root);
  graph.zoom();

  const found = html("span.quiet.matches", {});
  const search = (text) => {
    const share = graph.search(text);
    found.textContent = text && `${share.toFixed(1)}% matches`;
  };
  const input = html("input.control", {
    type: "search",
    placeholder: "Search",
    "aria-label": "Search the labels",
    oninput: () => search(input.value),
    onkeydown: (event) => event.key === "Enter" && graph.goToMatch(),
  });
  const onKey = (event) => {
    if (event.key === "Escape") {
      graph.zoom();
      search((input.value = ""));
    } else if (event.key === "/" && event.target !== input) {
      event.preventDefault();
      input.focus();
      input.select();
    }
  };
  const hottest = profile.hottest.map((index) => profile.functions[index]).filter(({ self }) => self > 0);
  const row = ({ name, short, source, self, total }) => [
    ...[self, total].flatMap((weight) => [
      cell(weight, weigh(weight)),
      cell(weight, html("span.quiet", {}, formatPercent(weight, whole))),
    ]),
    cell(
      short,
      html(
        "button",
        { title: name, onclick: () => search((input.value = short)) },
        short,
        " ",
        html("span.quiet", {}, source),
      ),
    ),
  ];
  const omitted =
    profile.omitted > 0 ? ` ${countOf(profile.omitted, "frame")} too small or deep to draw.` : "";
  const elements = [
    html(
      "section.card",
      {},
      html("div.row.wrapping", {}, html("h2.grow", {}, profile.heading), found, input),
      html(
        "div.quiet",
        {},
        `Callers are above what they call. Orange is the program, yellow its libraries and blue the kernel.${omitted} ${FlameGraph.keys}`,
      ),
      frame,
    ),
    hottest.length > 0 &&
      html("section.card", {}, table(["self", "", "total", "", "function"], hottest.map(row), 4, 0)),
  ];
  return { elements: elements.filter(Boolean), onKey };
}

class ProfilesTab {
  index = 0;
  /** Each graph is kept once it is made, with its zoom and search. */
  views = [];

  constructor() {
    const button = ({ name }, index) =>
      html("button.control", { onclick: () => (location.hash = `profiles/${index}`) }, name);
    this.buttons = data.profiles.map(button);
    this.detail = html("div.stacked", {});
    this.elements = [html("div.row.wrapping", {}, this.buttons), this.detail];
  }

  choose(index) {
    if (data.profiles[index]) this.index = index;
    this.buttons.forEach((button, other) => button.setAttribute("aria-pressed", other === this.index));
    this.views[this.index] ??= flameView(data.profiles[this.index]);
    this.detail.replaceChildren(...this.views[this.index].elements);
  }

  onKey(event) {
    this.views[this.index].onKey(event);
  }
}
