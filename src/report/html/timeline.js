// The small timeline of one call: the wait on top, streams below it, launches at the bottom.

const LANE_PX = 46;
const BLOCK_PX = 24;
const MOST_LEAD = 0.6; // of the call's length; what began earlier is cut at the left edge
const MARGIN = 0.03;
const MOST_TICKS = 6;
const LEAST_EDGED_PERCENT = 1; // dashed edges would hide a narrower block

function drawing(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function operationName(operation) {
  return operation.count > 1 ? `${number(operation.count)} shorter operations` : operation.name;
}

function launchPhrase(operation) {
  const side = operation.launchNs < 0 ? "before" : "into";
  return `${operation.launch}, ${operation.hasOrigin ? "and launched " : ""}${duration(Math.abs(operation.launchNs))} ${side} the call`;
}

function timeScale(timeline, culprit) {
  const length = Math.max(timeline.ns, 1);
  const lead = Math.max(0, -culprit.launchNs, -culprit.startNs);
  const from = -Math.min(lead, MOST_LEAD * length) - MARGIN * length;
  const to = (1 + MARGIN) * length;
  const percent = (ns) => Math.min(100, Math.max(0, percentOf(ns - from, to - from)));
  return { from, to, percent };
}

function axis(scale) {
  const [unit, size] = unitFor(scale.to);
  const rough = (scale.to - scale.from) / MOST_TICKS / size;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].find((factor) => factor * power >= rough) * power;
  const ticks = [];
  for (let i = Math.ceil(scale.from / size / step); i * step * size <= scale.to; i++) {
    const value = Number((i * step).toPrecision(6));
    const tick = element("span", value ? `${value} ${unit}`.replace("-", "−") : "0");
    tick.style.left = `${scale.percent(i * step * size)}%`;
    ticks.push(tick);
  }
  return element("div.axis", ticks);
}

function block(selector, lane, left, right, label, title) {
  const node = element(`div.block.${selector}`, { title }, element("span", label));
  Object.assign(node.style, {
    left: `${left}%`,
    width: `${right - left}%`,
    top: `${lane * LANE_PX}px`,
    height: `${BLOCK_PX}px`,
  });
  return node;
}

function operationBlock(operation, lane, scale, isCulprit) {
  const name = operationName(operation);
  const role = operation.contender ? "contender" : operation.count > 1 ? "run" : operation.kind;
  const [left, right] = [operation.startNs, operation.endNs ?? Infinity].map(scale.percent);
  const showsEdges = isCulprit || right - left >= LEAST_EDGED_PERCENT;
  const node = block(role, lane, left, right, name,
    `${name}: ${duration(operation.ns)}${operation.count > 1 ? "" : `; ${launchPhrase(operation)}`}`);
  node.classList.toggle("blamed", isCulprit);
  node.classList.toggle("start-inferred", showsEdges && left > 0 && !operation.startSeen);
  node.classList.toggle("end-inferred", showsEdges && right < 100 && !operation.endSeen);
  return node;
}

// A line that runs down to the lane, with a head there.
function arrow(name, fromPercent, fromY, toPercent, toY) {
  const [x1, x2, bend] = [`${fromPercent}%`, `${toPercent}%`, toY - 12];
  return drawing("g", { class: `arrow ${name}` },
    drawing("line", { x1, y1: fromY, x2: x1, y2: bend }),
    drawing("line", { x1, y1: bend, x2, y2: bend }),
    drawing("line", { x1: x2, y1: bend, x2, y2: toY - 5 }),
    drawing("svg", { x: x2, y: toY }, drawing("path", { d: "M-4.5-7h9L0 0z" })));
}

// On whichever side of the point has more room.
function caption(text, percent, y) {
  const node = element("div.caption", { title: text }, text);
  const onLeft = percent > 62;
  node.style[onLeft ? "right" : "left"] = `${onLeft ? 100 - percent : percent}%`;
  node.style.maxWidth = `${onLeft ? percent : 100 - percent}%`;
  node.style.top = `${y}px`;
  return node;
}

function launchMarks(path, culprit, scale, y) {
  const inView = (each) => each === culprit || (each.count === 1 && each.launchNs >= scale.from);
  return path.filter(inView).map((each) => {
    const mark = element(each === culprit ? "div.launch.blamed" : "div.launch",
      { title: `${each.name}, ${launchPhrase(each)}` });
    Object.assign(mark.style, { left: `${scale.percent(each.launchNs)}%`, top: `${y}px` });
    return mark;
  });
}

function operationTable(timeline) {
  const time = (ns, seen) => (ns === null ? "not seen" : `${seen ? "" : "≈ "}${duration(ns)}`);
  const titles = ["Launch", "Start", "End", "Share"];
  const rows = timeline.operations.map((each) => element("tr",
    element("td", operationName(each), element("span.faint",
      each.count > 1 ? `, longest ${each.name}` : `, ${each.launch}`, `; ${each.lane}`)),
    [duration(each.launchNs), time(each.startNs, each.startSeen), time(each.endNs, each.endSeen),
      each.contender ? "none" : duration(each.ns)].map((text) => element("td.figure", text))));
  return fold("As a table", element("div.scroll", element("table.operations",
    element("caption.faint", "Times count from the call's start; ≈ marks one that was inferred."),
    element("thead", element("tr", element("th", "Operation"), titles.map((title) => element("th.figure", title)))),
    element("tbody", rows))));
}

function timelineKey(operations) {
  const item = (name, text) => element("li", swatch(name), text);
  return element("ul.legend",
    operations.some((each) => !each.startSeen || !each.endSeen) && item("inferred", "dashed edge: inferred, not seen"),
    operations.some((each) => each.count > 1) && item("run", "a run of shorter operations"),
    operations.some((each) => each.contender) && item("contender", "shared the GPU; not blamed"));
}

function laneLabels(names, heightPx = LANE_PX) {
  return element("div.lanes", names.map((name) => {
    const text = name.replace(/^the /, "");
    const label = element("div", { title: text }, text);
    label.style.height = `${heightPx}px`;
    return label;
  }));
}

function drawTimeline(timeline) {
  const { operations } = timeline;
  const path = operations.filter((each) => !each.contender);
  const singles = path.filter((each) => each.count <= 1);
  const culprit = (singles.length ? singles : operations).reduce((a, b) => (b.ns > a.ns ? b : a));
  const streams = [...new Set([culprit, ...operations].map((each) => each.lane))];
  const laneOf = (operation) => 1 + streams.indexOf(operation.lane);
  const launchY = (streams.length + 1) * LANE_PX;
  const scale = timeScale(timeline, culprit);

  const left = scale.percent(culprit.startNs);
  const right = scale.percent(culprit.endNs ?? Infinity);
  const middle = (Math.max(left, scale.percent(0)) + Math.min(right, scale.percent(timeline.ns))) / 2;
  const launch = scale.percent(culprit.launchNs);
  const call = `${timeline.call}, ${duration(timeline.ns)}`;
  const waited = `waited ${duration(culprit.ns)} for`;
  const plot = element("div.plot",
    block("timer", 0, scale.percent(0), scale.percent(timeline.ns), call, call),
    operations.map((each) => operationBlock(each, laneOf(each), scale, each === culprit)),
    launchMarks(path, culprit, scale, launchY),
    drawing("svg", {},
      arrow("to-culprit", middle, BLOCK_PX, middle, LANE_PX),
      arrow("to-launch", middle, LANE_PX + BLOCK_PX, launch, launchY + 3)),
    caption(right - left < 25 ? `${waited} ${culprit.name}` : waited, middle, BLOCK_PX + 2),
    caption(launchPhrase(culprit), launch, launchY + 17),
    axis(scale));
  plot.style.height = `${launchY + 62}px`;

  const description = `${call}, ${waited} ${culprit.name}, ${launchPhrase(culprit)}`;
  return element("div",
    element("div.timeline", { role: "img", "aria-label": description }, laneLabels([timeline.thread, ...streams, "launches"]), plot),
    element("div.under", timelineKey(operations), operationTable(timeline)));
}
