// What every section is built from. Text only ever becomes text nodes.
"use strict";

const ROWS_AT_FIRST = 8;

const content = JSON.parse(document.getElementById("content").textContent);
const kindNames = { ...content.kindNames, ...content.idleNames, outside: "outside CUDA calls" };

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat(Infinity).filter(Boolean));
  return node;
}

// element("p.note", {title: "x"}, "text", child). The attributes are optional; empty children drop out.
function element(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  return fill(node, children[0]?.constructor === Object ? children.shift() : {}, children);
}

function button(selector, onPress, ...children) {
  const node = element(`button${selector}`, { type: "button" }, children);
  node.addEventListener("click", onPress);
  return node;
}

const UNITS = [["ns", 1], ["us", 1e3], ["ms", 1e6], ["s", 1e9], ["min", 60e9], ["h", 3600e9]];

function unitFor(ns) {
  return UNITS.find(([, size]) => Math.abs(ns) / size < 999.5) ?? UNITS.at(-1);
}

// As the text report has it.
function duration(ns) {
  const [name, size] = unitFor(ns);
  const value = Math.abs(ns) / size;
  const decimals = size === 1 || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
  return `${ns < 0 ? "−" : ""}${value.toFixed(decimals)} ${name}`;
}

function number(count) {
  return count.toLocaleString("en-US");
}

function counted(count, noun) {
  return `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
}

function percentOf(part, whole) {
  return whole ? (100 * part) / whole : 0;
}

function spans(paragraph) {
  return paragraph.spans.map(([style, text]) =>
    style === "plain" ? text : element(`span.${style}`, text));
}

function prose(paragraphs) {
  return paragraphs.map((paragraph) => {
    if (paragraph.line) {
      const line = element("span.line", String(parseInt(paragraph.line, 10)));
      return element("p.source", line, element("code", spans(paragraph)));
    }
    if (!paragraph.time) return element("p", spans(paragraph));
    return element(paragraph.indent > 10 ? "p.row.inner" : "p.row",
      element("span.time", paragraph.time.trim()), element("span", spans(paragraph)));
  });
}

function fold(title, ...children) {
  return element("details.fold", element("summary", title), children);
}

function swatch(kind) {
  return element(`span.swatch.${kind}`, { "aria-hidden": "true" });
}

function kindPhrase([kind, ns]) {
  return `${kindNames[kind]} ${duration(ns)}`;
}

// A bar of [kind, ns] parts, on a scale where wholeNs is the full width.
function bar(kinds, wholeNs) {
  const parts = kinds.map(([kind, ns]) => {
    const part = element(`span.${kind}`, kind in kindNames && { title: kindPhrase([kind, ns]) });
    part.style.width = `${percentOf(ns, wholeNs)}%`;
    return part;
  });
  const named = kinds.filter(([kind]) => kind in kindNames).map(kindPhrase).join(", ");
  return element("div.bar", named ? { role: "img", "aria-label": named } : {}, parts);
}

// Buttons of which one is pressed, and the view that it draws.
function switcher(label, titles, draw) {
  const view = element("div");
  const choose = (chosen) => {
    buttons.forEach((each, index) => each.setAttribute("aria-pressed", index === chosen));
    view.replaceChildren(draw(chosen));
  };
  const buttons = titles.map((title, index) => button("", () => choose(index), title));
  choose(0);
  const group = titles.length > 1 && element("div.choices", { role: "group", "aria-label": label }, buttons);
  return [element("div.heading", element("h3", label), group), view];
}

// Columns are {title, key, numeric}; one with a key sorts. show() gets the items in their order.
function sortableHead(columns, items, show, sortedBy) {
  const sort = (column, cell) => {
    const first = column.numeric ? "descending" : "ascending";
    const second = column.numeric ? "ascending" : "descending";
    const order = cell.getAttribute("aria-sort") === first ? second : first;
    cells.forEach((each) => each.removeAttribute("aria-sort"));
    cell.setAttribute("aria-sort", order);
    const compare = (a, b) => (column.numeric ? a - b : a.localeCompare(b, "en", { numeric: true }));
    const sign = order === "ascending" ? 1 : -1;
    show([...items].sort((a, b) => sign * compare(column.key(a), column.key(b))));
  };
  const cells = columns.map((column) => {
    const cell = element(column.numeric ? "th.figure" : "th", { scope: "col" });
    cell.append(column.key ? button("", () => sort(column, cell), column.title) : column.title);
    if (column.title === sortedBy) cell.setAttribute("aria-sort", column.numeric ? "descending" : "ascending");
    return cell;
  });
  return element("thead", element("tr", cells));
}

// A row that opens into its details. drawRow() gets the button that bears the name.
function openingBody(name, drawRow, drawDetail, startsOpen) {
  const body = element("tbody");
  let detail = null;
  const toggle = () => {
    detail ??= body.appendChild(element("tr.opened", { hidden: "" }, element("td", { colspan: row.cells.length }, drawDetail())));
    detail.hidden = !detail.hidden;
    opener.setAttribute("aria-expanded", !detail.hidden);
    body.classList.toggle("open", !detail.hidden);
  };
  const opener = button(".opener.name", toggle, name);
  opener.setAttribute("aria-expanded", false);
  const row = drawRow(opener);
  row.addEventListener("click", (event) => {
    if (!opener.contains(event.target) && getSelection().isCollapsed) toggle();
  });
  body.append(row);
  if (startsOpen) toggle();
  return body;
}

// Of such rows, by item, in order of time. At first it has the largest, and any that is `main`.
function growingTable(columns, bodies, noun) {
  const table = element("table.stalls");
  let order = [...bodies.keys()];
  let limit = bodies.size > ROWS_AT_FIRST + 2 ? ROWS_AT_FIRST : Infinity;
  const show = (sorted) => {
    order = sorted;
    [...table.tBodies].forEach((body) => body.remove());
    table.append(...order.filter((item, i) => i < limit || item.main).map((item) => bodies.get(item)));
  };
  table.append(sortableHead(columns, order, show, "Time"));
  show(order);

  const more = button(".more", () => {
    limit = Infinity;
    show(order);
    more.remove();
    bodies.get(order[ROWS_AT_FIRST]).querySelector("button").focus();
  }, `Show all ${number(bodies.size)} ${noun}`);
  return [table, limit < Infinity && more];
}

// A sortable table of plain rows, which come in order of time. At first it shows only a few.
function shortTable(selector, columns, items, drawRow, rowsAtFirst, noun) {
  const body = element("tbody");
  let order = items;
  let limit = items.length > rowsAtFirst + 2 ? rowsAtFirst : Infinity;
  const show = (sorted) => {
    order = sorted;
    body.replaceChildren(...order.slice(0, limit).map(drawRow));
  };
  show(order);
  const frame = element("div.scroll", { tabindex: -1 }, element(`${selector}.list`, sortableHead(columns, items, show, "Time"), body));
  const more = button(".more", () => {
    limit = Infinity;
    show(order);
    more.remove();
    frame.focus({ preventScroll: true });
  }, `Show all ${number(items.length)} ${noun}`);
  return [frame, limit < Infinity && more];
}
