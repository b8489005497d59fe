// The picture of ranks by steps, coloured by who was waited for.

const CULPRIT_COLOURS = 6;
const LEAST_WAIT_SHARE = 0.01; // of its column's time; a cell with less stays blank
const WAIT_GRID_PX = 384;
const WAIT_ROW_PX = [6, 26];
const MOST_RULED = 32; // more lines between cells would hide them
const RANK_LABEL_PX = 18;

function rangePhrase(noun, first, last) {
  return first === last ? `${noun} ${number(first)}` : `${noun}s ${number(first)} to ${number(last)}`;
}

// A rank's number is a name, and gets no commas.
function ranksPhrase({ first, last }) {
  return first === last ? `rank ${first}` : `ranks ${first} to ${last}`;
}

function waitCells(waits) {
  return waits.cells.map(([ns, culprit], i) => {
    const [y, x] = [Math.floor(i / waits.columns.length), i % waits.columns.length];
    const column = waits.columns[x];
    return { x, y, row: waits.rows[y], column, ns, culprit, share: Math.min(1, ns / (column.ns || 1)) };
  });
}

// Their classes, for those that were waited for most.
function culpritStyles(cells) {
  const totals = new Map();
  for (const { culprit, ns, row } of cells) {
    if (culprit !== null) totals.set(culprit, (totals.get(culprit) ?? 0) + ns * (row.last - row.first + 1));
  }
  const largest = [...totals].sort((a, b) => b[1] - a[1]).slice(0, CULPRIT_COLOURS);
  return new Map(largest.map(([rank], i) => [rank, `culprit-${i}`]));
}

function cellPhrase(waits, { row, column, ns, share, culprit }) {
  const where = `In ${rangePhrase(waits.bySteps ? "step" : "collective", column.first, column.first + column.count - 1)}, ${ranksPhrase(row)}`;
  if (!ns) return `${where} did not wait.`;
  return `${where} waited ${duration(ns)}${row.last > row.first ? " on average" : ""}, ${(100 * share).toFixed(0)}% of the time`
    + `${culprit === null ? ", with no rank to blame" : `, mostly for rank ${culprit}`}.`;
}

// The rows of the culprits are named first, and then as many others as have room.
function rankLabels(rows, styles, rowPx) {
  const taken = new Map();
  const add = (y, label) => [...taken.keys()].some((other) => Math.abs(other - y) * rowPx < RANK_LABEL_PX) || taken.set(y, label);
  for (const [rank, style] of styles) {
    const y = rows.findIndex((row) => row.first <= rank && rank <= row.last);
    if (y >= 0) add(y, element("span.strong", swatch(style), String(rank)));
  }
  const every = 2 ** Math.max(0, Math.ceil(Math.log2(RANK_LABEL_PX / rowPx)));
  rows.forEach((row, y) => y % every || add(y, element("span", String(row.first))));
  return element("div.heights", { "aria-hidden": "true" },
    [...taken].map(([y, label]) => placed(label, { bottom: `${100 - percentOf(y + 0.5, rows.length)}%` })));
}

function waitKey(cells, styles, topShare) {
  const item = (style, text) => element("li", swatch(style), text);
  return element("ul.legend", [...styles].map(([rank, style]) => item(style, `waited for rank ${rank}`)),
    cells.some((cell) => cell.culprit !== null && !styles.has(cell.culprit)) && item("culprit-other", "for another rank"),
    cells.some((cell) => cell.culprit === null) && item("culprit-none", "with no rank to blame"),
    element("li", cells.length ? `a full colour is ${(100 * topShare).toFixed(0)}% of the time` : "no rank waited for 1% of the time"));
}

function drawRankWaits(waits) {
  const { rows, columns } = waits;
  const cells = waitCells(waits);
  const drawn = cells.filter((cell) => cell.share >= LEAST_WAIT_SHARE);
  const styles = culpritStyles(drawn);
  const topShare = Math.max(0.25, ...drawn.map((cell) => cell.share));
  const rowPx = Math.min(WAIT_ROW_PX[1], Math.max(WAIT_ROW_PX[0], Math.floor(WAIT_GRID_PX / rows.length)));
  const box = ({ x, y }) => ({ left: `${percentOf(x, columns.length)}%`, width: `${100 / columns.length}%`, top: `${y * rowPx}px`, height: `${rowPx}px` });
  const drawCell = (cell) => placed(element(`div.wait.${styles.get(cell.culprit) ?? (cell.culprit === null ? "culprit-none" : "culprit-other")}`),
    { ...box(cell), opacity: 0.15 + (0.85 * cell.share) / topShare });
  const ticks = roundTicks(columns.length - 1 || 0.5, MOST_TICKS).map((x) =>
    placed(element("span", number(columns[x].first)), { left: `${percentOf(x + 0.5, columns.length)}%` }));
  const [cursor, readout] = [element("div.chosen"), element("p", { "aria-live": "polite" })];
  const grid = element("div.waits", { tabindex: 0, role: "application", "aria-label": "Who waited for whom. The arrow keys move through it." },
    drawn.map(drawCell), cursor, rankLabels(rows, styles, rowPx), element("div.axis", { "aria-hidden": "true" }, ticks));
  grid.classList.toggle("coarse", columns.length <= MOST_RULED && rows.length <= MOST_RULED);
  grid.style.height = `${rows.length * rowPx}px`;

  let chosen = null;
  const choose = (x, y) => {
    const within = (value, count) => Math.min(count - 1, Math.max(0, Math.floor(value)));
    chosen = cells[within(y, rows.length) * columns.length + within(x, columns.length)];
    placed(cursor, box(chosen));
    readout.textContent = cellPhrase(waits, chosen);
  };
  const point = (event) => {
    const { left, top, width } = grid.getBoundingClientRect();
    choose((columns.length * (event.clientX - left)) / width, (event.clientY - top) / rowPx);
  };
  grid.addEventListener("pointermove", point);
  grid.addEventListener("click", point);
  grid.addEventListener("keydown", (event) => {
    const move = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1], Home: [-Infinity, 0], End: [Infinity, 0] }[event.key];
    if (!move) return;
    event.preventDefault();
    choose(chosen.x + move[0], chosen.y + move[1]);
  });
  const longest = cells.reduce((a, b) => (b.share > a.share ? b : a));
  choose(longest.x, longest.y);
  return element("div", { id: "waits" },
    element("div.heading", element("h3", `Ranks by ${waits.bySteps ? "steps" : "collectives"}`)), grid,
    element("div.under", waitKey(drawn, styles, topShare)), readout);
}

function waitSection() {
  const { stragglers, rankWaits } = content;
  return section("stragglers", stragglers.length ? "Who held the job up" : "Waits between ranks", prose(stragglers), rankWaits && drawRankWaits(rankWaits));
}
