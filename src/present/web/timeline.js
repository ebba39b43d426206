/** The threads around one slow span, on a canvas that zooms and pans. */
class Timeline {
  static gutter = 128;
  static ruler = 22;
  highlighted = { tid: NaN };

  constructor(item) {
    this.item = item;
    this.whole = item.timeline;
    this.lanes = placeLanes(item, Timeline.ruler);
    markHoldups(this.lanes, item);
    this.height = this.lanes.at(-1)?.bottom ?? Timeline.ruler;
    [this.begin, this.end] = [this.whole.begin, this.whole.end];
    this.canvas = html("canvas.timeline", {
      style: `height: ${this.height}px`,
      tabindex: 0,
      "aria-label": "Timeline. Plus and minus zoom, the left and right arrows pan, and 0 shows all.",
      onwheel: (event) => this.onWheel(event),
      onpointerdown: (event) => this.canvas.setPointerCapture(event.pointerId),
      onpointermove: (event) => this.onMove(event),
      onpointerleave: showTip,
      ondblclick: (event) => this.zoomToBox(this.boxAt(event)),
      onkeydown: (event) => this.onKey(event),
    });
    new ResizeObserver(() => this.draw()).observe(this.canvas);
  }

  get scale() {
    return (this.canvas.clientWidth - Timeline.gutter) / (this.end - this.begin);
  }
  x(time) {
    return Timeline.gutter + (time - this.begin) * this.scale;
  }
  timeAt(x) {
    return this.begin + (x - Timeline.gutter) / this.scale;
  }

  /** Points out the lane of a thread, or the marks of the events with a name. */
  highlight(tid, event) {
    this.highlighted = { tid, event };
    this.draw();
  }

  show(begin = this.whole.begin, length = Infinity) {
    length = Math.min(Math.max(length, 100), this.whole.end - this.whole.begin);
    this.begin = Math.min(Math.max(begin, this.whole.begin), this.whole.end - length);
    this.end = this.begin + length;
    this.draw();
  }
  zoom(factor, around = (this.begin + this.end) / 2) {
    const length = Math.max((this.end - this.begin) / factor, 100);
    this.show(around - (length * (around - this.begin)) / (this.end - this.begin), length);
  }
  pan(pixels) {
    this.show(this.begin + pixels / this.scale, this.end - this.begin);
  }
  zoomToBox(box) {
    if (!box) return this.show();
    if (box.mark) return this.zoom(8, box.begin);
    this.show(box.begin - (box.end - box.begin) / 8, (box.end - box.begin) * 1.25);
  }

  onWheel(event) {
    // Over the names, the wheel still scrolls the page.
    if (event.offsetX < Timeline.gutter) return;
    event.preventDefault();
    const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;
    if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) this.pan(event.deltaX * unit);
    else this.zoom(Math.exp((-event.deltaY * unit) / 300), this.timeAt(event.offsetX));
  }
  onMove(event) {
    if (event.buttons === 1) this.pan(-event.movementX);
    showTip(event, event.buttons === 0 && this.boxAt(event)?.describe());
  }
  onKey(event) {
    const factor = { "+": 2, "=": 2, w: 2, "-": 0.5, s: 0.5, 0: 0 }[event.key];
    const pixels = { ArrowLeft: -120, a: -120, ArrowRight: 120, d: 120 }[event.key];
    if (event.ctrlKey || event.metaKey || event.altKey || (factor ?? pixels) === undefined) return;
    event.preventDefault();
    if (pixels) this.pan(pixels);
    else if (factor) this.zoom(factor);
    else this.show();
  }

  /** The box under the pointer that was drawn last, or failing that one within a few pixels. */
  boxAt({ offsetX: x, offsetY: y }) {
    const lane = x >= Timeline.gutter && this.lanes.find(({ top, bottom }) => y >= top && y < bottom);
    const level = lane ? lane.boxes.filter((box) => y >= box.top && y < box.top + box.height) : [];
    const within = (pixels) => (box) =>
      box.begin <= this.timeAt(x + pixels) && box.end >= this.timeAt(x - pixels);
    return level.findLast(within(0.5)) ?? level.findLast(within(4));
  }

  draw() {
    const width = this.canvas.clientWidth;
    if (width <= Timeline.gutter) return;
    [this.canvas.width, this.canvas.height] = [width * devicePixelRatio, this.height * devicePixelRatio];
    const painter = new TimelinePainter(this, width);
    painter.drawNames();
    painter.clip(Timeline.gutter, 0, width, this.height, () => {
      painter.drawRuler();
      for (const lane of this.lanes) for (const box of lane.boxes) painter.drawBox(lane, box);
      painter.drawLosses();
      painter.drawWakeups();
    });
  }
}
