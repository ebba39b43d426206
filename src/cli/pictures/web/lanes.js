// What a timeline draws: each thread's spans, states and events, as boxes with a place, a label and a tip.

const laneSizes = { scopeRow: 16, maxScopeRows: 6, states: 18, marks: 10, gap: 7, least: 36 };
const markKinds = ["samples", "kernel", "program"];

/**
 * Puts each span in the first row that is free, so that a nested one comes below the one around it. Those that find
 * no row are counted. The `chosen` item always has a bar; if it is loose, in a row of its own at the top.
 */
function placeScopes(scopes, top, chosen) {
  const spans = scopes.map(([begin, end, text, crossing]) => ({
    begin,
    end,
    label: data.texts[text],
    crossing: data.texts[crossing],
  }));
  spans.sort((left, right) => left.begin - right.begin || right.end - left.end);
  const rowEnds = [];
  if (chosen) {
    const { begin, ns, name, crossing } = chosen;
    const own = { begin, end: begin + ns, label: caseTitle(chosen), crossing, isChosen: true };
    const same = spans.findIndex(
      (span) => span.begin === begin && span.end === own.end && `${span.label} `.startsWith(`${name} `),
    );
    if (same >= 0) spans.splice(same, 1);
    const after = spans.findIndex((span) => (span.begin - begin || own.end - span.end) >= 0);
    spans.splice(chosen.is_loose ? 0 : after < 0 ? spans.length : after, 0, own);
  }
  const boxes = spans.flatMap((span) => {
    let row = rowEnds.findIndex((rowEnd) => rowEnd <= span.begin);
    if (row < 0) row = rowEnds.length;
    if (row >= laneSizes.maxScopeRows && !span.isChosen) return [];
    rowEnds[row] = span.isChosen && chosen.is_loose ? Infinity : span.end;
    const describe = () => [
      html("div", {}, html("b", {}, formatDuration(span.end - span.begin)), ` ${span.label}`),
      span.crossing,
    ];
    return { ...span, top: top + row * laneSizes.scopeRow, height: 15, colour: "scope", describe };
  });
  return { boxes, height: rowEnds.length * laneSizes.scopeRow, omitted: spans.length - boxes.length };
}

/** The function that most of the samples between two times are in. */
function hottestFunction(lane, begin, end) {
  const counts = new Map();
  for (const [time, , stack] of lane.samples) {
    if (time >= begin && time <= end)
      counts.set(ownFunction(stack), (counts.get(ownFunction(stack)) ?? 0) + 1);
  }
  return [...counts].sort((left, right) => right[1] - left[1])[0]?.[0] ?? "";
}

function placeStretch(
  lane,
  top,
  [begin, end, stateIndex, textIndex, stack, wakerTid, wakerText, wakerStack],
) {
  const state = states[stateIndex];
  const text = data.texts[textIndex];
  const where = state === "running" ? hottestFunction(lane, begin, end) : ownFunction(stack);
  const describe = () => [
    html("div", {}, html("b", {}, formatDuration(end - begin)), ` ${text}`),
    stack > 0 && frameList(stack, 8),
    wakerText !== undefined && html("div", {}, data.texts[wakerText]),
    wakerStack > 0 && frameList(wakerStack, 6),
  ];
  const label = where ? `${where} · ${text}` : text;
  return {
    begin,
    end,
    top,
    height: laneSizes.states,
    colour: state,
    label,
    shortLabel: where,
    describe,
    wakerTid,
  };
}

/** Where stretches were too many to keep, each slice of time shows the shares of the states, one above the other. */
function placeSlices(lane, top, timeline) {
  const length = (timeline.end - timeline.begin) / lane.slices.length;
  return lane.slices.flatMap((percents, index) => {
    const begin = timeline.begin + index * length;
    const shares = percents.flatMap((percent, state) => (percent > 0 ? `${percent}% ${states[state]}` : []));
    const describe = () => `Too many changes to keep: ${shares.join(", ")}`;
    let bottom = top + laneSizes.states;
    return percents.flatMap((percent, state) => {
      const height = (laneSizes.states * percent) / 100;
      bottom -= height;
      const box = { begin, end: begin + length, top: bottom, height, colour: states[state], describe };
      return percent > 0 ? { ...box, isSlice: true } : [];
    });
  });
}

function placeMark(kind, top, [time, textIndex, stack, name]) {
  const describe = () => [
    html("div", {}, data.texts[textIndex] || "CPU sample"),
    stack > 0 && frameList(stack, 8),
  ];
  return {
    begin: time,
    end: time,
    top,
    height: laneSizes.marks,
    mark: kind,
    event: data.texts[name],
    describe,
  };
}

function placeThread(lane, top, item) {
  const hasChosen = item.name && !item.is_loose && lane.tid === item.tid;
  const scopes = placeScopes(lane.scopes, top + laneSizes.gap, hasChosen && item);
  const statesTop = top + laneSizes.gap + scopes.height;
  const marksTop = statesTop + (lane.stretches.length > 0 ? laneSizes.states : 0) + 1;
  const boxes = [
    ...scopes.boxes,
    ...placeSlices(lane, statesTop, item.timeline),
    ...lane.stretches
      .sort((left, right) => left[0] - right[0])
      .map((stretch) => placeStretch(lane, statesTop, stretch)),
    ...markKinds.flatMap((kind) => lane[kind].map((mark) => placeMark(kind, marksTop, mark))),
  ];
  return {
    ...lane,
    title: lane.comm || "thread",
    subtitle: `${lane.tid}${lane.is_recorded ? "" : ", not recorded"}`,
    omitted: lane.omitted + scopes.omitted,
    top,
    statesTop,
    bottom: Math.max(marksTop + laneSizes.marks + 1, top + laneSizes.least),
    boxes,
  };
}

/** The lane of the spans that belong to no one thread. */
function placeLooseSpans(top, item) {
  const { loose_spans: spans, omitted_loose_spans: omitted } = item.timeline;
  const scopes = placeScopes(spans, top + laneSizes.gap, item.is_loose && item);
  return {
    title: "Spans",
    subtitle: "not tied to a thread",
    is_involved: item.is_loose,
    omitted: omitted + scopes.omitted,
    top,
    bottom: top + Math.max(scopes.height + 2 * laneSizes.gap, laneSizes.least),
    boxes: scopes.boxes,
  };
}

/** An item's lanes from `top` down, each with its boxes in the order of drawing. The item's own comes first. */
function placeLanes(item, top) {
  const lanes = [];
  const nextTop = () => lanes.at(-1)?.bottom ?? top;
  if (item.is_loose) lanes.push(placeLooseSpans(top, item));
  for (const lane of item.timeline.lanes) lanes.push(placeThread(lane, nextTop(), item));
  if (!item.is_loose && item.timeline.loose_spans.length > 0) lanes.push(placeLooseSpans(nextTop(), item));
  return lanes;
}

/**
 * Most threads are blocked most of the time. This marks the waits that held up a lane between two times: its own,
 * and those of each waker meanwhile.
 */
function markHoldups(lanes, lane, begin, end, least, depth = 0) {
  for (const box of lane?.boxes ?? []) {
    const [from, to] = [Math.max(box.begin, begin), Math.min(box.end, end)];
    if (box.colour !== "blocked" || to - from <= (depth === 0 ? 0 : least)) continue;
    box.holdsUp = true;
    if (box.end > end || to - from <= least || box.isLink) continue;
    box.isLink = true;
    markHoldups(
      lanes,
      box.wakerTid && lanes.find(({ tid }) => tid === box.wakerTid),
      from,
      to,
      least,
      depth + 1,
    );
  }
}
