// The GPU's idle time: the table of lines, the longest gaps, and the flame graph.

const GAP_MARGIN = 0.06; // of the gap's length, on each side
const FLAME_ROW_PX = 22;
const LEAST_FLAME_PERCENT = 0.2;

function idleBody(line, scaleNs, startsOpen) {
  const detail = () => element("div.detail", element("div.sides",
    element("div", element("div.heading", element("h3", "The line")), prose(line.source), stackFold("Stack", line.stack)),
    element("div", element("div.heading", element("h3", "Causes")), prose(line.rows))));
  const name = [line.activity && [element("span.strong", line.activity), " "], element("span.place", line.place)];
  return openingBody(name, (opener) => element("tr.stall",
    element("td.saw", opener),
    element("td.ran", line.cause && element("div.name", element("span.share", line.share), " ", line.cause), bar(line.kinds, scaleNs)),
    element("td.figure.strong", duration(line.ns)),
    element("td.figure", { "data-label": "gaps" }, number(line.gaps))), detail, startsOpen);
}

function idleTable(lines) {
  const bodies = new Map(lines.map((line, i) => [line, idleBody(line, lines[0].ns, i === 0)]));
  return growingTable([
    { title: "Where the host was", key: (line) => `${line.activity ?? ""} ${line.place}` },
    { title: "What it did", key: (line) => line.cause ?? "" },
    { title: "Time", key: (line) => line.ns, numeric: true },
    { title: "Gaps", key: (line) => line.gaps, numeric: true },
  ], bodies, "lines");
}

function drawGap(gap) {
  const length = Math.max(gap.ns, 1);
  const [from, to] = [-GAP_MARGIN * length, (1 + GAP_MARGIN) * length];
  const percent = (ns) => Math.min(100, Math.max(0, percentOf(ns - from, to - from)));
  const threads = [...new Set(gap.stretches.map((each) => each.thread))];
  const idle = `idle for ${duration(gap.ns)}`;
  const plot = element("div.plot",
    block("account-gpu_idle", 0, percent(0), percent(gap.ns), idle, idle),
    gap.stretches.map((each) => block(each.kind, 1 + threads.indexOf(each.thread),
      percent(each.startNs), percent(each.startNs + each.ns), each.label, `${each.label}: ${duration(each.ns)}`)),
    axis({ from, to, percent }));
  plot.style.height = `${(threads.length + 1) * LANE_PX + 16}px`;
  const rows = gap.stretches.map((each) => element("tr",
    element("td", each.label, element("span.faint", `; ${each.thread}`)),
    element("td.figure", duration(each.startNs)), element("td.figure", duration(each.ns))));
  return element("div",
    element("div.timeline", { role: "img", "aria-label": `The GPU was ${idle}` }, laneLabels(["GPU", ...threads]), plot),
    element("div.under",
      element("ul.legend", [...new Set(gap.stretches.map((each) => each.kind))].map((kind) => element("li", swatch(kind), kindNames[kind]))),
      fold("As a table", element("div.scroll", element("table.operations",
        element("thead", element("tr", element("th", "The host"), element("th.figure", "Start"), element("th.figure", "Time"))),
        element("tbody", rows))))));
}

function flameTree(stacks, withLibraries) {
  const newNode = (label, style, parent) => ({ label, style, parent, ns: 0, children: new Map() });
  const root = newNode("all idle time", "library", null);
  for (const { frames, kinds } of stacks) {
    const kept = withLibraries || !frames.some(([, own]) => own) ? frames : frames.filter(([, own]) => own);
    for (const [kind, ns] of kinds) {
      let node = root;
      root.ns += ns;
      for (const [label, style] of [...kept.map(([label, own]) => [label, own ? "own" : "library"]), [kindNames[kind], kind]]) {
        if (!node.children.has(label)) node.children.set(label, newNode(label, style, node));
        node = node.children.get(label);
        node.ns += ns;
      }
    }
  }
  return root;
}

// Callers stand above what they called. Pressing a box gives it the whole width.
function drawFlame(root) {
  const graph = element("div.flame");
  const zoom = (chosen) => {
    const boxes = new Map();
    let rows = 0;
    const add = (node, row, left, width) => {
      const title = `${node.label}: ${duration(node.ns)}, ${percentOf(node.ns, root.ns).toFixed(1)}%`;
      const box = button(`.block.${node.style}`, () => zoom(node).focus(), element("span", node.label));
      fill(box, { title, "aria-label": title }, []);
      Object.assign(box.style, { left: `${left}%`, width: `${width}%`, top: `${row * FLAME_ROW_PX}px`, height: `${FLAME_ROW_PX - 1}px` });
      boxes.set(node, box);
      rows = Math.max(rows, row + 1);
    };
    const addTree = (node, row, left) => {
      const width = percentOf(node.ns, chosen.ns);
      if (width < LEAST_FLAME_PERCENT) return;
      add(node, row, left, width);
      for (const child of [...node.children.values()].sort((a, b) => b.ns - a.ns)) {
        addTree(child, row + 1, left);
        left += percentOf(child.ns, chosen.ns);
      }
    };
    const callers = [];
    for (let node = chosen.parent; node; node = node.parent) callers.unshift(node);
    callers.forEach((node, row) => add(node, row, 0, 100));
    addTree(chosen, callers.length, 0);
    graph.replaceChildren(...boxes.values());
    graph.style.height = `${rows * FLAME_ROW_PX}px`;
    return boxes.get(chosen);
  };
  zoom(root);
  return graph;
}

function idleLineSection() {
  const { gaps, idleStacks } = content;
  const when = (gap) => `${duration(gap.ns)} at ${(gap.atNs / 1e9).toFixed(3)} s`;
  const hasLibraries = idleStacks.some(({ frames }) => frames.some(([, own]) => !own));
  return section("idle-lines", "What the GPU waited for", idleTable(content.idleLines),
    gaps.length && element("div.part", { id: "gaps" }, switcher("Longest gaps", gaps.map(when), (i) => drawGap(gaps[i]))),
    element("div.part", { id: "flame" },
      switcher("Idle time by stack", hasLibraries ? ["Your code", "With libraries"] : ["Your code"], (i) => drawFlame(flameTree(idleStacks, i === 1))),
      element("p.faint", "Each line counts under its most usual stack. Press a box to widen it.")));
}
