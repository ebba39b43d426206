// What a timeline draws: each thread's spans, states and events, as boxes with a place, a label and a tip.

const laneSizes = { scopeRow: 16, maxScopeRows: 6, states: 18, marks: 10, gap: 7, least: 36 };
const markKinds = ["samples", "kernel", "program"];

/** The spans of a thread's lane, or with no `tid` the loose ones, from the outermost in. */
function spansOf(scopes, tid, chosen) {
  const { begin: from, end: to } = chosen.timeline;
  const spans = scopes.map(([begin, end, text, crossing]) => ({
    begin,
    end,
    label: data.texts[text],
    length: formatDuration(end - begin),
    crossing: data.texts[crossing],
  }));
  // The scopes lack the spans that never end, and can lack the chosen one.
  for (const item of data.cases.filter((item) => item.name && (item === chosen || item.is_unfinished))) {
    const [begin, end] = [item.begin, item.begin + item.ns];
    if (tid !== (item.is_loose ? undefined : item.tid) || begin > to || end < from) continue;
    const same = spans.findIndex(
      (span) => span.begin === begin && span.end === end && `${span.label} `.startsWith(`${item.name} `),
    );
    if (same >= 0 && !item.is_unfinished) spans.splice(same, 1);
    spans.push({
      begin,
      end,
      label: caseTitle(item),
      length: formatLength(item),
      crossing: item.crossing,
      isChosen: item === chosen,
      isOpen: item.is_unfinished || item.is_tail_call,
      isPinned: item === chosen && item.is_loose,
    });
  }
  for (const [, begin, end, label, isChosen] of chosen.chain?.filter(([owner]) => owner === tid) ?? []) {
    const same = spans.findIndex((span) => span.begin === begin && span.label.startsWith(label.split(" ")[0]));
    if (same >= 0) spans.splice(same, 1);
    spans.push({ begin, end, label, length: formatDuration(end - begin), isChosen });
  }
  return spans.sort(
    (left, right) => !left.isPinned - !right.isPinned || left.begin - right.begin || right.end - left.end,
  );
}

/**
 * Puts each span in the first row that is free, so that a nested one comes below the one around it. Those that find
 * no row are counted, but the chosen one always gets one. A pinned span has its row to itself.
 */
function placeSpans(spans, top) {
  const rowEnds = [];
  const boxes = spans.flatMap((span) => {
    let row = rowEnds.findIndex((rowEnd) => rowEnd <= span.begin);
    if (row < 0) row = rowEnds.length;
    if (row >= laneSizes.maxScopeRows && !span.isChosen) return [];
    rowEnds[row] = span.isPinned ? Infinity : span.end;
    const describe = () => [html("div", {}, html("b", {}, span.length), ` ${span.label}`), span.crossing];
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
    stack,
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
  const scopes = placeSpans(spansOf(lane.scopes, lane.tid, item), top + laneSizes.gap);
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
  const scopes = placeSpans(spansOf(spans, undefined, item), top + laneSizes.gap);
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
  if (item.is_loose) return lanes;
  const loose = placeLooseSpans(nextTop(), item);
  return loose.boxes.length > 0 ? [...lanes, loose] : lanes;
}

/** Marks a wait as having held something up between two times, and with it the waits of its waker meanwhile. */
function markHoldup(lanes, box, begin, end, least) {
  const [from, to] = [Math.max(box.begin, begin), Math.min(box.end, end)];
  if (to <= from) return;
  box.holdsUp = true;
  if (box.end > end || to - from <= least || box.isLink) return;
  box.isLink = true;
  const waker = box.wakerTid && lanes.find(({ tid }) => tid === box.wakerTid);
  for (const other of waker?.boxes ?? []) {
    if (other.colour === "blocked" && Math.min(other.end, to) - Math.max(other.begin, from) > least)
      markHoldup(lanes, other, from, to, least);
  }
}

/** Most threads are blocked most of the time. This marks the waits that the item's parts count, and their arrows. */
function markHoldups(lanes, item) {
  const waits =
    lanes.find(({ tid }) => tid === item.tid)?.boxes.filter(({ colour }) => colour === "blocked") ?? [];
  const blamed = lanes.filter(({ tid }) => !item.unblamed.includes(tid));
  const counted = item.parts.filter(({ state }) => state === "blocked").map(({ stack }) => stack);
  for (const box of waits) {
    // While a span is suspended, its thread waits for other things.
    const isCounted = item.can_be_suspended
      ? counted.includes(box.stack)
      : item.causes.some(({ state }) => state === "blocked");
    if (isCounted) markHoldup(blamed, box, item.begin, item.begin + item.ns, item.ns / 25);
    if (!item.name && box.end === item.begin) box.isLink = true;
  }
}
