// What a timeline draws: each thread's spans, states and events, as boxes with a place, a label and a tip.

const laneSizes = { scopeRow: 16, maxScopeRows: 4, states: 18, marks: 10, gap: 7 };

/** Puts each span in the first row that is free, so that a nested one comes below the one around it. */
function placeScopes(lane, top) {
  const rowEnds = [];
  const boxes = [];
  for (const [begin, end, textIndex] of lane.scopes.sort(
    (left, right) => left[0] - right[0] || right[1] - left[1],
  )) {
    let row = rowEnds.findIndex((rowEnd) => rowEnd <= begin);
    if (row < 0) row = Math.min(rowEnds.length, laneSizes.maxScopeRows - 1);
    rowEnds[row] = Math.max(rowEnds[row] ?? end, end);
    const label = data.texts[textIndex];
    const describe = () => [html("b", {}, formatDuration(end - begin)), ` ${label}`];
    boxes.push({
      begin,
      end,
      top: top + row * laneSizes.scopeRow,
      height: 15,
      colour: "scope",
      label,
      describe,
    });
  }
  return { boxes, height: rowEnds.length * laneSizes.scopeRow };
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

function placeMark(kind, top, [time, textIndex, stack]) {
  const describe = () => [
    html("div", {}, data.texts[textIndex] || "CPU sample"),
    stack > 0 && frameList(stack, 8),
  ];
  return { begin: time, end: time, top, height: laneSizes.marks, mark: kind, describe };
}

/** The lanes from `top` down, each with its boxes in the order of drawing. */
function placeLanes(timeline, top) {
  return timeline.lanes.map((lane) => {
    const scopes = placeScopes(lane, top + laneSizes.gap);
    const statesTop = top + laneSizes.gap + scopes.height;
    const marksTop = statesTop + (lane.stretches.length > 0 ? laneSizes.states : 0) + 1;
    const boxes = [
      ...scopes.boxes,
      ...placeSlices(lane, statesTop, timeline),
      ...lane.stretches
        .sort((left, right) => left[0] - right[0])
        .map((stretch) => placeStretch(lane, statesTop, stretch)),
      ...["samples", "kernel", "program"].flatMap((kind) =>
        lane[kind].map((mark) => placeMark(kind, marksTop, mark)),
      ),
    ];
    const placed = {
      ...lane,
      top,
      statesTop,
      bottom: Math.max(marksTop + laneSizes.marks + 1, top + 36),
      boxes,
    };
    top = placed.bottom;
    return placed;
  });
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
      lanes.find(({ tid }) => tid === box.wakerTid),
      from,
      to,
      least,
      depth + 1,
    );
  }
}
