// The table of stalls, and what each opens into.

function stackFold(title, stack, wholeName) {
  if (!stack.frames.length && !wholeName) return null;
  return fold(title,
    wholeName && element("p.whole-name", element("code", wholeName)),
    element("div.stack", prose(stack.frames),
      stack.more && element("p.faint", `and ${counted(stack.more, "outer frame")}`)));
}

function nodeFold(nodes) {
  return nodes.length > 0 && fold("The graph's nodes", element("table.nodes", element("tbody", nodes.map((each) => element("tr",
    element("td.figure", `${number(each.count)} ×`), element("td", each.name), element("td.place", each.origin))))));
}

function causeItem(cause, stall) {
  const [headline, ...details] = cause.paragraphs;
  return element("li",
    element("div.amount", element("span.time", duration(cause.ns)), bar([[cause.kind, cause.ns]], stall.ns)),
    element("div", element("p", spans(headline)), prose(details), nodeFold(cause.nodes),
      stackFold(cause.stack.frames.length ? "Launch stack" : "Whole name", cause.stack, cause.wholeName)));
}

function causeList(grouping, stall) {
  return element("ul.causes", grouping.causes.map((cause) => causeItem(cause, stall)),
    grouping.more && element("li.faint", element("div.amount", element("span.time", duration(grouping.moreNs))),
      element("p", `${number(grouping.more)} more, left out`)));
}

function stallDetail(stall) {
  const { timelines, groupings } = stall;
  const when = (timeline) => `${duration(timeline.ns)} at ${(timeline.atNs / 1e9).toFixed(3)} s`;
  const timelineTitle = stall.count === 1 ? "The call" : timelines.length > 1 ? "Longest calls"
    : timelines.length && `A call of ${when(timelines[0])}`;
  return element("div.detail",
    timelines.length && switcher(timelineTitle, timelines.map(when), (i) => drawTimeline(timelines[i])),
    element("div.sides",
      element("div", element("div.heading", element("h3", "The line that waited")),
        element("p", `${stall.call} `, element("span.place", stall.place), stall.function && ` in ${stall.function}`),
        prose(stall.source), prose(stall.remarks), stackFold("Stack", stall.stack)),
      element("div", switcher("Causes", groupings.map((each) => each.title), (i) => causeList(groupings[i], stall)))));
}

function reallyRan(stall) {
  const { summary } = stall;
  return summary && element("div.name",
    element("span.share", summary.share), " ",
    element(summary.awaited ? "span.culprit" : "span", summary.cause), " ",
    element("span.faint", summary.launch));
}

// The verdict leaves start-up out of a stall's time, which a timer does not.
function withoutStartup(stall) {
  const rest = duration(stall.ns - stall.startupNs);
  return stall.main && stall.startupNs > stall.ns / 100 && element("div.aside", `${rest} after start-up`);
}

// Both bars of a row have one scale, so that they are equally long.
function stallBody(stall, scaleNs) {
  const name = [element("span.strong", stall.call), " ", element("span.place", stall.place)];
  return openingBody(name, (opener) => element("tr.stall",
    element("td.saw", opener, bar([["timer", stall.ns]], scaleNs)),
    element("td.ran", reallyRan(stall), bar(stall.kinds, scaleNs)),
    element("td.figure.strong", duration(stall.ns), withoutStartup(stall)),
    element("td.figure", { "data-label": "calls" }, number(stall.count)),
    element("td.figure", { "data-label": "longest" }, duration(stall.longestNs))), () => stallDetail(stall), stall.main);
}

function stallTable(stalls) {
  const scaleNs = Math.max(...stalls.map((stall) => stall.ns));
  return growingTable([
    { title: "What your timer saw", key: (stall) => `${stall.call} ${stall.place}` },
    { title: "What really ran", key: (stall) => stall.summary?.cause ?? "" },
    { title: "Time", key: (stall) => stall.ns, numeric: true },
    { title: "Calls", key: (stall) => stall.count, numeric: true },
    { title: "Longest", key: (stall) => stall.longestNs, numeric: true },
  ], new Map(stalls.map((stall) => [stall, stallBody(stall, scaleNs)])), "stalls");
}
