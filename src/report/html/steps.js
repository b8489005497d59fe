// The plot of step times, and the step that is chosen in it.

const TALLEST_MEDIANS = 4; // a longer step is cut at the top, so that the others stay readable
const SLOW_REACH_PX = 8; // a click this near a slow step means that step
const SLOW_ROWS_AT_FIRST = 5;
const STEP_ROW_PX = 32;
const LONGEST_LISTED = 12;
const PARTS_LISTED = 6;
const LEAST_PART = 0.01; // of the whole

function roundTicks(top, most) {
  const rough = top / most;
  const power = 10 ** Math.floor(Math.log10(rough));
  const gap = Math.max(1, [1, 2, 5, 10].find((factor) => factor * power >= rough) * power);
  return Array.from({ length: Math.floor(top / gap) + 1 }, (_, i) => i * gap);
}

function placed(node, style) {
  Object.assign(node.style, style);
  return node;
}

// Each slow step, and the longest step of each point, in order.
function openableSteps(steps) {
  const byIndex = new Map(steps.points.map((point) => [point.index, { ...point }]));
  for (const slow of steps.slow) byIndex.set(slow.index, { ...slow, count: 1 });
  return [...byIndex.values()].sort((a, b) => a.index - b.index);
}

function stepTitle(steps, step) {
  const role = step.causes ? ", slow" : step.index < steps.warmupCount ? ", warm-up" : "";
  return `Step ${number(step.index)}${role}: ${duration(step.ns)}`;
}

function stepBar(steps, point, scale) {
  const meanNs = point.totalNs / point.count;
  const part = (selector, ns) => placed(element(selector), { height: `${scale.height(ns)}%` });
  const column = element(point.first + point.count <= steps.warmupCount ? "div.step.warmup" : "div.step",
    point.count > 1 && part("span.longest", point.ns), part("span.mean", meanNs),
    point.idleNs > 0 && part("span.waiting", (Math.min(meanNs, scale.topNs) * point.idleNs) / (point.totalNs || 1)));
  column.classList.toggle("cut", point.ns > scale.topNs);
  return placed(column, { left: `${scale.left(point.first)}%`, width: `${percentOf(point.count, scale.count)}%` });
}

function plotScale(steps, openable) {
  const [first, last] = [steps.points[0], steps.points.at(-1)];
  const count = Math.max(1, last.first + last.count - first.first);
  const steady = openable.filter((step) => step.index >= steps.warmupCount);
  const longestNs = Math.max(...(steady.length ? steady : openable).map((step) => step.ns), 1);
  const topNs = steps.medianNs ? Math.min(Math.max(1.1 * longestNs, 1.5 * steps.medianNs), TALLEST_MEDIANS * steps.medianNs) : longestNs;
  const left = (index) => percentOf(index - first.first, count);
  return { first: first.first, count, topNs, left, middle: (index) => left(index + 0.5), height: (ns) => Math.min(100, percentOf(ns, topNs)) };
}

function plotAxes(scale) {
  const [unit, size] = unitFor(scale.topNs);
  const times = roundTicks(scale.topNs, 4).map((ns) =>
    placed(element("span", ns ? `${Number((ns / size).toPrecision(3))} ${unit}` : "0"), { bottom: `${scale.height(ns)}%` }));
  const indexes = roundTicks(scale.count - 1 || 0.5, MOST_TICKS).map((i) => scale.first + i).map((index) =>
    placed(element("span", number(index)), { left: `${scale.middle(index)}%` }));
  return [element("div.heights", { "aria-hidden": "true" }, times), element("div.axis", { "aria-hidden": "true" }, indexes)];
}

function plotKey(steps, scale) {
  const most = Math.max(...steps.points.map((point) => point.count));
  const item = (name, text) => element("li", swatch(name), text);
  const hasIdle = steps.points.some((point) => point.idleNs);
  const marked = steps.slow.length < steps.slowCount ? ` (the ${number(steps.slow.length)} slowest of ${number(steps.slowCount)})` : "";
  return element("ul.legend",
    hasIdle && item("waiting", "GPU idle"),
    item("mean", `${hasIdle ? "the rest of " : ""}${most > 1 ? `the mean of up to ${number(most)} steps` : "a step"}`),
    most > 1 && item("longest", "the longest of them"),
    steps.warmupCount > 0 && item("warmup", "warm-up"),
    steps.slow.length > 0 && item("slow", `slow${marked}`),
    steps.medianNs > 0 && item("median", `median, ${duration(steps.medianNs)}`),
    steps.points.some((point) => point.ns > scale.topNs) && item("cut", "cut at the top"));
}

// Returns the plot, and a function that moves its cursor.
function drawStepPlot(steps, openable, choose) {
  const scale = plotScale(steps, openable);
  const cursor = element("div.cursor");
  const area = element("div.steps", { role: "slider", tabindex: 0, "aria-label": "Step",
    "aria-valuemin": openable[0].index, "aria-valuemax": openable.at(-1).index },
  steps.warmupCount > 0 && placed(element("div.warmup-band"), { width: `${Math.min(100, scale.left(steps.warmupCount))}%` }),
  cursor, steps.points.map((point) => stepBar(steps, point, scale)),
  steps.slow.map((slow) => placed(element("div.slow", { "data-step": slow.index }), { left: `${scale.middle(slow.index)}%`, height: `${scale.height(slow.ns)}%` })),
  placed(element("div.median"), { bottom: `${scale.height(steps.medianNs)}%` }), plotAxes(scale));

  const stepAt = (event) => {
    const box = area.getBoundingClientRect();
    const index = scale.first + (scale.count * (event.clientX - box.left)) / box.width;
    const awayPx = (step) => (Math.abs(step.index + 0.5 - index) * box.width) / scale.count;
    const nearest = (list) => list.reduce((a, b) => (awayPx(b) < awayPx(a) ? b : a));
    const slow = steps.slow.length && nearest(openable.filter((step) => step.causes));
    if (slow && awayPx(slow) <= SLOW_REACH_PX) return slow;
    const point = steps.points.find((each) => index < each.first + each.count) ?? steps.points.at(-1);
    return openable.find((step) => step.index === point.index);
  };
  area.addEventListener("click", (event) => choose(stepAt(event)));
  area.addEventListener("mousemove", (event) => { area.title = stepTitle(steps, stepAt(event)); });
  const moveCursor = (step) => {
    placed(cursor, { left: `${scale.middle(step.index)}%`, width: `${percentOf(1, scale.count)}%` });
    fill(area, { "aria-valuenow": step.index, "aria-valuetext": stepTitle(steps, step) }, []);
  };
  return { area, moveCursor, key: plotKey(steps, scale) };
}

function stepForKey(key, openable, chosen) {
  const at = openable.indexOf(chosen);
  const moves = {
    ArrowLeft: () => openable[at - 1], ArrowDown: () => openable[at - 1],
    ArrowRight: () => openable[at + 1], ArrowUp: () => openable[at + 1],
    PageUp: () => openable.findLast((step, i) => i < at && step.causes),
    PageDown: () => openable.find((step, i) => i > at && step.causes),
    Home: () => openable[0], End: () => openable.at(-1),
  };
  return moves[key] && (moves[key]() ?? chosen);
}

function partList(parts, wholeNs) {
  const listed = parts.filter((part) => part.place && part.ns >= LEAST_PART * wholeNs).slice(0, PARTS_LISTED);
  const restNs = wholeNs - listed.reduce((sum, part) => sum + part.ns, 0);
  const rest = restNs >= LEAST_PART * wholeNs ? [{ kind: "timer", ns: restNs, what: "other, smaller parts" }] : [];
  return element("ul.causes", [...listed, ...rest].map((part) => element("li",
    element("div.amount", element("span.time", duration(part.ns)), bar([[part.kind, part.ns]], wholeNs)),
    element("p", part.what, " ", element("span.place", part.place)))));
}

function stepBlock([startNs, ns, label, count, busyNs], row, step, labels) {
  const [style, text] = labels[label];
  const title = count ? `${number(count)} short ones, ${duration(busyNs)} in all; the longest is ${text}` : `${text}: ${duration(ns)}`;
  const node = block(style, 0, percentOf(startNs, step.ns), percentOf(startNs + ns, step.ns), count ? "" : text, title);
  const height = count ? Math.max(2, BLOCK_PX * Math.min(1, busyNs / Math.max(ns, 1))) : BLOCK_PX;
  node.classList.toggle("joined", Boolean(count));
  return placed(node, { top: `${row * STEP_ROW_PX + BLOCK_PX - height}px`, height: `${height}px` });
}

function longestBlocks(rows, labels) {
  const singles = rows.flatMap((row) => row.blocks.filter((each) => !each[3]).map((each) => [row.name, ...each]));
  const longest = singles.sort((a, b) => b[2] - a[2]).slice(0, LONGEST_LISTED).sort((a, b) => a[1] - b[1]);
  return longest.length > 0 && fold("The longest, as a table", element("div.scroll", element("table.operations",
    element("thead", element("tr", element("th", "What"), element("th.figure", "Start"), element("th.figure", "Time"))),
    element("tbody", longest.map(([name, startNs, ns, label]) => element("tr",
      element("td", labels[label][1], element("span.faint", `; ${name}`)),
      element("td.figure", duration(startNs)), element("td.figure", duration(ns))))))));
}

function drawStep(steps, step, timeline) {
  const { labels } = steps.detail;
  const rows = [...timeline.rows].sort((a, b) => a.order - b.order);
  const plot = element("div.plot", rows.map((row, i) => row.blocks.map((each) => stepBlock(each, i, step, labels))),
    axis({ from: 0, to: step.ns, percent: (ns) => percentOf(ns, step.ns) }));
  plot.style.height = `${rows.length * STEP_ROW_PX + 24}px`;
  const blocks = rows.flatMap((row) => row.blocks);
  const styles = [...new Set(blocks.map((each) => labels[each[2]][0]))];
  return [
    element("div.timeline", { role: "img", "aria-label": `The timeline of step ${step.index}` }, laneLabels(rows.map((row) => row.name), STEP_ROW_PX), plot),
    element("div.under",
      element("ul.legend", styles.map((style) => element("li", swatch(style), kindNames[style]?.replace("earlier ", "") ?? "CUDA calls")),
        blocks.some((each) => each[3]) && element("li", "a low block joins short ones, and is as high as they fill it"),
        !steps.cupti && element("li", "the GPU's times are inferred"),
        timeline.partial && element("li.warning", "some streams or operations are left out")),
      longestBlocks(rows, labels))];
}

function timelineOrWhyNot(steps, step) {
  const { detail } = steps;
  const timeline = detail?.timelines[step.index];
  if (timeline?.rows?.length) return drawStep(steps, step, timeline);
  const say = (...words) => element("p.faint.no-timeline", "This step has no timeline here: ", words);
  if (!detail) return say("the page was made from a saved report, which has no single calls. Make it from the recording.");
  if (timeline === "unread") return say("the recording could not be read a second time. Make the page again.");
  if (timeline === "dropped") return say("its detail was dropped, to keep the recording within its size limit.");
  if (timeline) return say("none of the calls that this report covers lies in it.");
  const seconds = (ns) => `${(ns / 1e9).toFixed(9)}s`;
  return say("it was left out to keep the page small. ",
    element("code", `stallblame report --format perfetto --from ${seconds(step.atNs)} --to ${seconds(step.atNs + step.ns)}`), " shows it.");
}

function stepDetail(steps, step) {
  const [title, parts, wholeNs] = step.causes ? [`Why it took ${duration(step.extraNs)} longer`, step.causes, step.extraNs]
    : step.index < steps.warmupCount ? [`All warm-up, ${duration(steps.warmupNs)}`, steps.warmup, steps.warmupNs] : ["A typical step", steps.typical, steps.medianNs];
  return [timelineOrWhyNot(steps, step), parts.length > 0 && [element("div.heading", element("h3", title)), partList(parts, wholeNs)]];
}

function stepAside(steps, step) {
  const among = step.count > 1 ? `; the longest of steps ${number(step.first)} to ${number(step.first + step.count - 1)}, which this page does not hold one by one` : "";
  const ratio = steps.medianNs ? `${number(Number((step.ns / steps.medianNs).toPrecision(3)))} times the median, ` : "";
  return `${ratio}at ${(step.atNs / 1e9).toFixed(3)} s`
    + `${steps.process ? ` of ${step.process ?? steps.process}` : ""}${among}`;
}

function slowTable(slow, choose) {
  const row = (step) => element("tr",
    element("th", { scope: "row" }, button(".place", () => choose(step), `Step ${number(step.index)}`)),
    element("td.figure", duration(step.ns)), element("td.figure", `+${duration(step.extraNs)}`),
    element("td.wide", step.causes.slice(0, 1).map((cause) => [cause.what, " ", element("span.place", cause.place)]), step.process && `, in ${step.process}`));
  return shortTable("table.slow-steps", [
    { title: "Slow step", key: (step) => String(step.index) },
    { title: "Time", key: (step) => step.ns, numeric: true },
    { title: "Extra", key: (step) => step.extraNs, numeric: true },
    { title: "Main cause", key: (step) => step.causes[0]?.what ?? "" },
  ], [...slow].sort((a, b) => b.ns - a.ns), row, SLOW_ROWS_AT_FIRST, "slow steps");
}

function stepSection() {
  const { steps } = content;
  const openable = openableSteps(steps);
  const [title, aside, view] = [element("h3"), element("span.faint"), element("div")];
  let chosen = null;
  const choose = (step) => {
    chosen = step;
    plot.moveCursor(step);
    title.textContent = stepTitle(steps, step);
    aside.textContent = stepAside(steps, step);
    view.replaceChildren(element("div", stepDetail(steps, step)));
  };
  const plot = drawStepPlot(steps, openable, choose);
  plot.area.addEventListener("keydown", (event) => {
    const step = stepForKey(event.key, openable, chosen);
    if (!step) return;
    event.preventDefault();
    choose(step);
  });
  const move = (key, label) => button("", () => choose(stepForKey(key, openable, chosen)), label);
  const slow = openable.filter((step) => step.causes);
  const distance = (step) => Math.abs(step.ns - steps.medianNs) + (step.index < steps.warmupCount ? steps.medianNs : 0);
  choose(slow.length ? slow.reduce((a, b) => (b.ns > a.ns ? b : a)) : openable.reduce((a, b) => (distance(b) < distance(a) ? b : a)));
  const opened = element("div.part", { id: "step" },
    element("div.heading", title, aside, element("div.choices", move("ArrowLeft", "Earlier"), move("ArrowRight", "Later"))), view);
  const chooseAndShow = (step) => {
    choose(step);
    opened.scrollIntoView({ block: "nearest" });
  };
  return section("steps", "Steps", prose(content.stepText), plot.area,
    element("div.under", plot.key, element("span", "Press a step, or use the arrow keys.")),
    opened, slow.length > 0 && element("div.part", slowTable(slow, chooseAndShow)));
}
