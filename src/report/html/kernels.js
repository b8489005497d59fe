// The table of the GPU's time by kernel, line, module and operator.

const KERNEL_ROWS_AT_FIRST = 10;

function kernelTable(grouping, totalNs) {
  const { rows, byLine, nests } = grouping;
  const largestNs = Math.max(...rows.map((row) => row.ns));
  const about = (row) => (row.estimated ? "≈ " : "");
  const place = (row) => [element("span.place", row.place), row.inner && element("div.faint", row.inner)];
  const name = (row) => element("span", { title: row.wholeName ?? "" }, row.name);
  const drawRow = (row) => element("tr",
    element("th", { scope: "row" }, byLine ? [place(row), row.source && element("code.faint", row.source)] : name(row)),
    element("td.beside", byLine ? name(row) : place(row)),
    element("td.figure.strong", about(row), duration(row.ns), bar([[row.kind, row.ns]], largestNs)),
    element("td.figure", `${percentOf(row.ns, totalNs).toFixed(1)}%`),
    nests && element("td.figure", duration(row.selfNs)),
    element("td.figure", number(row.count)),
    element("td.figure", row.count > 0 && duration(row.ns / row.count)));
  const [byName, byPlace] = [(row) => row.name, (row) => `${row.place} ${row.inner ?? ""}`];
  const columns = [
    { title: grouping.title, key: byLine ? byPlace : byName },
    { title: byLine ? "Main kernel" : "Main line", key: byLine ? byName : byPlace },
    { title: "Time", key: (row) => row.ns, numeric: true },
    { title: "Share", key: (row) => row.ns, numeric: true },
    nests && { title: "Own time", key: (row) => row.selfNs, numeric: true },
    { title: "Launches", key: (row) => row.count, numeric: true },
    { title: "Mean", key: (row) => row.ns / (row.count || 1), numeric: true },
  ].filter(Boolean);
  return element("div", shortTable("table.kernels", columns, rows, drawRow, KERNEL_ROWS_AT_FIRST, "rows"),
    nests && element("p.faint", "A module's time takes in the modules within it, and its own time does not."),
    rows.some((row) => row.estimated) && element("p.faint", "≈ marks an estimate. Record with --cupti to measure it."));
}

function kernelSection() {
  const { groupings, totalNs, count, estimated } = content.kernels;
  return section("kernels", "What the GPU ran",
    element("p", `${number(count)} launch${count === 1 ? "" : "es"} took ${estimated ? "about " : ""}${duration(totalNs)}`,
      content.processCount > 1 && ", summed over the processes", ", whether or not a call waited for them."),
    switcher("GPU time by", groupings.map((each) => each.title), (i) => kernelTable(groupings[i], totalNs)));
}
