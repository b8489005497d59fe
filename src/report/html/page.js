// Puts the sections together.

const IDLE_LINES_AT_FIRST = 6;

function section(id, title, ...children) {
  return element("section", { id }, element("h2", title), children);
}

function withOutside(time) {
  const inside = time.kinds.reduce((sum, [, ns]) => sum + ns, 0);
  return time.ns > inside ? [...time.kinds, ["outside", time.ns - inside]] : time.kinds;
}

function wholeBar(kinds) {
  return [bar(kinds, kinds.reduce((sum, [, ns]) => sum + ns, 0)),
    element("ul.legend", kinds.map(([kind, ns]) =>
      element("li", swatch(kind), kindNames[kind], element("span.strong", duration(ns)))))];
}

// Each bar follows its sentence.
function timeSection() {
  const { account, totals } = content;
  return section("whole", "Where the time went",
    account && element("div", { id: "account" }, prose(totals.slice(0, 1)), wholeBar(account)),
    element("div", { id: "time" }, prose(totals.slice(account ? 1 : 0)), wholeBar(withOutside(content.time))));
}

function findingList(paragraphs) {
  return element("ul.findings", paragraphs.map((paragraph) => element("li", spans(paragraph),
    paragraph.command && element("pre.command", element("code", paragraph.command)))));
}

function findingSection() {
  const { help, findings } = content;
  return section("findings", "What to change",
    help.length ? findingList(help) : element("p.faint", "No finding is large enough to matter."),
    findings.length > help.length && fold(`All findings, small ones too (${number(findings.length)})`, findingList(findings)));
}

function idleSection() {
  const rest = content.idle.slice(IDLE_LINES_AT_FIRST);
  return section("idle", "Idle GPU", prose(content.idle.slice(0, IDLE_LINES_AT_FIRST)),
    rest.length && fold("Shorter gaps", prose(rest)));
}

function processSection() {
  const { processes } = content;
  const scaleNs = Math.max(...processes.map((process) => process.time?.ns ?? 0));
  const inCalls = (process) => process.time?.kinds.reduce((sum, [, ns]) => sum + ns, 0) ?? 0;
  const gpuPhrase = (device) => `GPU ${device.ordinal}${device.busy ? ` busy ${device.busy}` : ""}`;
  const row = (process) => element("tr",
    element("th", { scope: "row" }, process.name, !process.complete && element("span.warning", " incomplete")),
    element("td", { title: process.command }, process.host),
    element("td.wide", process.account && bar(process.account, scaleNs), process.time && bar(withOutside(process.time), scaleNs)),
    element("td.figure", duration(inCalls(process))),
    element("td.figure", process.time && duration(process.time.ns)),
    element("td", process.devices.map((device) => element("div", { title: device.name ?? "" }, gpuPhrase(device)))));
  const body = element("tbody");
  const show = (sorted) => body.replaceChildren(...sorted.map(row));
  show(processes);
  const head = sortableHead([
    { title: "Process", key: (process) => process.name },
    { title: "Host", key: (process) => process.host ?? "" },
    { title: processes[0]?.account ? "Its GPU, and its most stalled thread" : "Its most stalled thread" },
    { title: "In CUDA calls", key: inCalls, numeric: true },
    { title: "Of", key: (process) => process.time?.ns ?? 0, numeric: true },
    { title: "GPU" },
  ], processes, show);
  return section("ranks", processes.some((process) => process.ranked) ? "Ranks" : "Processes",
    prose(content.collectives), element("div.scroll", element("table.processes", head, body)));
}

// A program's folder says little, and would crowd out the rest.
function subject() {
  const [first] = content.processes;
  if (!first) return [];
  return [
    (first.command ?? "").replace(/(^| )\/\S*\//g, "$1"),
    content.processCount > 1 && `${number(content.processCount)} processes`,
    first.devices[0]?.name,
    first.cupti && "timed by CUPTI",
  ].filter(Boolean);
}

function setUpTheme() {
  const toggle = document.getElementById("theme");
  const system = matchMedia("(prefers-color-scheme: dark)");
  const choose = (dark) => {
    document.documentElement.classList.toggle("dark", dark);
    toggle.setAttribute("aria-pressed", dark);
  };
  choose(system.matches);
  system.addEventListener("change", () => choose(system.matches));
  toggle.addEventListener("click", () => choose(!document.documentElement.classList.contains("dark")));
  toggle.hidden = false;
}

function drawPage() {
  const [headline, ...opening] = content.opening;
  const tables = [["NVTX ranges", content.ranges], ["Threads", content.threads],
    ["Idle GPU", content.starved ? [] : content.idle], ["Start-up", content.startup]];
  const sides = [content.stalls.length && section("stalls", "Stalls", stallTable(content.stalls)),
    content.idleLines.length && idleLineSection()];
  // A loop that the text report does not mention is too small to come first.
  const steps = content.steps && stepSection();
  fill(document.getElementById("report"), {}, [
    element("section", { id: "verdict" }, headline && element("h1", spans(headline)), prose(opening)),
    content.time && timeSection(),
    content.findings.length && findingSection(),
    (content.rankWaits || content.stragglers.length) && waitSection(),
    content.stepText.length && steps,
    content.idleLeads ? sides.reverse() : sides,
    !content.stepText.length && steps,
    content.starved && content.idle.length && idleSection(),
    content.processCount > 1 && processSection(),
    content.kernels && kernelSection(),
    content.notes.length && section("notes", "Notes", prose(content.notes)),
    element("h2", "More"),
    tables.map(([title, paragraphs]) => paragraphs.length && fold(title, prose(paragraphs))),
  ]);
  document.getElementById("plain").open = false;
  document.getElementById("subject").textContent = subject().join("  ·  ");
  document.title = [...subject().slice(0, 1), "stallblame"].join(" · ");
  if (content.leftOut.length) {
    document.getElementById("left-out").append(`Left out to keep this page small: ${content.leftOut.join("; ")}. `,
      element("code", "stallblame report --format json --stacks"), " has it all.");
  }
}

setUpTheme();
drawPage();
