/** Draws one frame of a Timeline. */
class TimelinePainter {
  static font = (weight) => `${weight} 11px system-ui, sans-serif`;

  constructor(timeline, width) {
    const style = getComputedStyle(timeline.canvas);
    const names = [
      ...states,
      ..."idle scope band ink quiet line accent alarm paper warning found".split(" "),
    ];
    this.colours = Object.fromEntries(names.map((name) => [name, style.getPropertyValue(`--${name}`)]));
    this.timeline = timeline;
    this.width = width;
    this.x = (time) => Math.min(Math.max(timeline.x(time), Timeline.gutter - 10), width + 10);
    this.context = timeline.canvas.getContext("2d");
    this.context.scale(devicePixelRatio, devicePixelRatio);
    this.context.textBaseline = "middle";
  }

  rectangle(colour, ...place) {
    this.context.fillStyle = this.colours[colour];
    this.context.fillRect(...place);
  }
  text(colour, text, x, y, weight = 400) {
    this.context.font = TimelinePainter.font(weight);
    this.context.fillStyle = this.colours[colour] ?? colour;
    this.context.fillText(text, x, y);
  }
  polygon(colour, ...points) {
    this.context.fillStyle = this.colours[colour];
    this.context.beginPath();
    for (const point of points) this.context.lineTo(...point);
    this.context.fill();
  }
  clip(x, y, width, height, draw) {
    this.context.save();
    this.context.beginPath();
    this.context.rect(x, y, width, height);
    this.context.clip();
    draw();
    this.context.restore();
  }

  drawNames() {
    for (const lane of this.timeline.lanes) {
      if (lane.tid === this.timeline.highlighted.tid)
        this.rectangle("warning", 0, lane.top, this.width, lane.bottom - lane.top);
      this.rectangle("line", 0, lane.top, this.width, 1);
      this.clip(0, lane.top, Timeline.gutter - 6, 40, () => {
        this.text("ink", lane.title, 0, lane.top + 14, lane.is_involved ? 700 : 400);
        this.text("quiet", lane.subtitle, 0, lane.top + 27);
      });
    }
  }

  /** Its times count from the start of the span, which is shaded. */
  drawRuler() {
    const { item, begin, end, height, scale } = this.timeline;
    const [left, right] = [this.x(item.begin), this.x(item.begin + item.ns)];
    this.rectangle("band", left, 0, right - left, height);
    this.rectangle("accent", left, Timeline.ruler - 2, right - left, 2);
    const spacing = this.width < 600 ? 55 : 90;
    const power = 10 ** Math.max(Math.floor(Math.log10(spacing / scale)), 0);
    const step = [1, 2, 5, 10].find((factor) => factor * power * scale >= spacing) * power;
    for (let tick = Math.ceil((begin - item.begin) / step) * step; item.begin + tick < end; tick += step) {
      const x = Math.round(this.timeline.x(item.begin + tick));
      this.rectangle("line", x, 3, 1, height);
      if (x + 50 < this.width) this.text("quiet", formatTick(tick), x + 4, 10);
    }
  }

  drawBox(lane, box) {
    if (box.end < this.timeline.begin || box.begin > this.timeline.end) return;
    const left = this.x(box.begin);
    const { top, height } = box;
    if (box.mark && box.event === this.timeline.highlighted.event)
      return this.polygon("found", [left, top], [left + 6, top + 10], [left - 6, top + 10]);
    if (box.mark === "program")
      return this.polygon("accent", [left, top + 1], [left + 4, top + 8], [left - 4, top + 8]);
    if (box.mark === "kernel") return this.rectangle("quiet", left - 0.5, top + 1, 1, 5);
    if (box.mark === "samples") return this.rectangle("running", left - 1, top + 2, 2, 2);

    const colour = box.isChosen ? "accent" : box.colour === "blocked" && !box.holdsUp ? "idle" : box.colour;
    const width = this.x(box.end) - left;
    this.rectangle(
      colour,
      left,
      top,
      box.isSlice ? width + 0.5 : Math.max(width - (width > 4 ? 1 : 0), 0.8),
      height,
    );
    if (box.isOpen) this.drawOpenEnd(colour, left + width, top, height);
    const start = Math.max(left, Timeline.gutter);
    const room = Math.min(left + width, this.width) - start - 9;
    if (!box.label || room < 30) return;
    this.context.font = TimelinePainter.font(400);
    const fits = (text) => text && this.context.measureText(text).width <= room;
    const label = [box.label, box.shortLabel].find(fits) ?? (room > 70 && box.label);
    if (!label) return;
    const ink = { idle: "quiet", scope: "ink", accent: "paper" }[colour] ?? "#14161a";
    this.clip(start + 5, top, room, height, () => this.text(ink, label, start + 5, top + height / 2 + 0.5));
  }

  /** Fading chevrons say that a span went on. */
  drawOpenEnd(colour, right, top, height) {
    const [middle, bottom] = [top + height / 2, top + height];
    this.polygon(colour, [right - 1, top], [right + 6, middle], [right - 1, bottom]);
    for (const [x, alpha] of [
      [right + 3, 0.7],
      [right + 11, 0.4],
      [right + 19, 0.2],
    ]) {
      this.context.globalAlpha = alpha;
      this.polygon(
        colour,
        [x, top],
        [x + 4, top],
        [x + 11, middle],
        [x + 4, bottom],
        [x, bottom],
        [x + 7, middle],
      );
    }
    this.context.globalAlpha = 1;
  }

  drawLosses() {
    this.context.globalAlpha = 0.18;
    for (const [begin, end] of this.timeline.whole.losses) {
      const width = Math.max(this.x(end) - this.x(begin), 2);
      this.rectangle("alarm", this.x(begin), Timeline.ruler, width, this.timeline.height);
    }
    this.context.globalAlpha = 1;
  }

  /** An arrow from each waker to the thread that it woke. Those of the chain that held up the span stand out. */
  drawWakeups() {
    const { lanes } = this.timeline;
    for (const lane of lanes) {
      let previous = -Infinity;
      for (const box of lane.boxes) {
        const waker = box.wakerTid && lanes.find(({ tid }) => tid === box.wakerTid);
        if (!waker || waker === lane) continue;
        const x = this.x(box.end);
        const matters = box.isLink;
        if (!matters && x - previous < 12) continue;
        previous = x;
        const from = waker.statesTop + laneSizes.states / 2;
        const to = waker.top < lane.top ? lane.statesTop : lane.statesTop + laneSizes.states;
        const [size, back] = [matters ? 5 : 3, Math.sign(from - to) * (matters ? 9 : 5)];
        this.context.globalAlpha = matters ? 1 : 0.22;
        this.rectangle("ink", x - size / 6, from, size / 3, to + back - from);
        this.polygon("ink", [x, to], [x - size, to + back], [x + size, to + back]);
        if (matters) this.polygon("ink", [x, from - 4], [x + 4, from], [x, from + 4], [x - 4, from]);
      }
    }
    this.context.globalAlpha = 1;
  }
}
