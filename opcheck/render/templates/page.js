"use strict";
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const grid = byId("grid"), body = grid.tBodies[0], panel = byId("details"), scroller = grid.parentElement;
const BATCH = 60;  // rows are built as they are scrolled to: all of them at once would be 40,000 cells
let matching = [];

function add(parent, tag, text = "", className = "") {
  const child = parent.appendChild(document.createElement(tag));
  child.textContent = text;
  child.className = className;
  return child;
}

const cellsAt = (op, dtype) => data.targets.map((target) => data.cells[target.rows[op][dtype]]);
const statusesOf = (cell) => [cell?.status, cell?.backward?.status].filter(Boolean);
const symbolsOf = (cell) =>
  [cell, cell?.backward].filter(Boolean).map((part) => data.symbols[part.status] + (part.mark ?? "")).join("/");

function buildHeading() {
  const names = add(grid.tHead, "tr"), dtypes = add(grid.tHead, "tr");
  add(names, "th");
  add(dtypes, "th");
  for (const target of data.targets) {
    const heading = add(names, "th", `${target.name} (${target.known})`, "first");
    Object.assign(heading, {colSpan: data.dtypes.length, scope: "colgroup"});
    data.dtypes.forEach(([name, short], at) => {
      Object.assign(add(dtypes, "th", short, at ? "" : "first"), {title: name, scope: "col"});
    });
  }
}

function buildRows() {
  for (const op of matching.slice(body.rows.length, body.rows.length + BATCH)) {
    const row = add(body, "tr");
    add(row, "th", data.ops[op]).scope = "row";
    for (const target of data.targets) {
      target.rows[op].forEach((index, dtype) => {
        const statuses = statusesOf(data.cells[index]);
        const colour = statuses.find((status) => status !== "supported") ?? statuses[0] ?? "";
        const cell = add(row, "td", symbolsOf(data.cells[index]), colour + (dtype ? "" : " first"));
        cell.tabIndex = -1;
        cell.title = `${data.dtypes[dtype][0]} on ${target.name}: ${statuses.join(", backward ")}`;
        cell.setAttribute("aria-label", cell.title);
      });
    }
  }
}

function differs(cells) {
  // Unknown is no answer, so it differs from nothing.
  const answers = (pick) => new Set(cells.map(pick).filter((status) => status && status !== "unknown"));
  return answers((cell) => cell?.status).size > 1 || answers((cell) => cell?.backward?.status).size > 1;
}

function applyFilters() {
  const query = byId("search").value.trim().toLowerCase().replace(/^torch\./, "").replace(/^f\./, "nn.functional.");
  const wanted = new FormData(byId("filters")).getAll("status"), onlyDiffering = byId("differ").checked;
  const passes = (cells) => (!onlyDiffering || differs(cells))
    && (!wanted.length || cells.flatMap(statusesOf).some((status) => wanted.includes(status)));
  matching = [...data.ops.keys()].filter((op) =>
    data.ops[op].toLowerCase().includes(query) && data.dtypes.some((_, dtype) => passes(cellsAt(op, dtype))));
  body.replaceChildren();
  scroller.scrollTop = 0;
  buildRows();
  fillWindow();
  body.querySelector("td")?.setAttribute("tabindex", 0);
  byId("count").value = `${matching.length} of ${data.ops.length} operators`;
}

function fillWindow() {
  const nearEnd = () => scroller.scrollHeight - scroller.scrollTop < 1.5 * scroller.clientHeight;
  while (body.rows.length < matching.length && nearEnd()) buildRows();
}

function focusOn(cell) {
  body.querySelector("[tabindex='0']")?.setAttribute("tabindex", -1);
  cell.tabIndex = 0;
  cell.focus();
}

function closeDetails() {
  panel.hidden = true;
  const chosen = body.querySelector("[aria-selected]");
  chosen?.removeAttribute("aria-selected");
  chosen?.focus();
}

function showDetails(element) {
  const op = matching[element.parentElement.sectionRowIndex], column = element.cellIndex - 1;
  const target = data.targets[Math.floor(column / data.dtypes.length)], dtype = column % data.dtypes.length;
  const cell = data.cells[target.rows[op][dtype]];
  closeDetails();
  focusOn(element);
  if (!cell) return;
  element.setAttribute("aria-selected", true);
  panel.replaceChildren();
  add(panel, "button", "Close").onclick = closeDetails;
  add(panel, "h2", `${data.ops[op]} in ${data.dtypes[dtype][0]} on ${target.name}`);
  add(panel, "p", `Evidence: ${cell.evidence ?? target.known}`, "quiet");
  for (const [phase, part] of [["Forward", cell], ["Backward", cell.backward]]) {
    if (!part) continue;
    add(panel, "h3", `${phase}: ${part.text}`);
    if (part.detail) add(panel, "p", part.detail);
    for (const limit of part.limits ?? []) add(panel, "p", `Limit: ${limit}`);
    if (part.argument) add(panel, "p", `The source's dtype list is for the argument ${part.argument}.`);
    if (part.repro || part.call) add(panel, "pre", part.repro || part.call).tabIndex = 0;
  }
  const source = cell.source || (Object.hasOwn(target.sources, data.ops[op]) && target.sources[data.ops[op]]);
  if (source) Object.assign(add(add(panel, "p"), "a", "Source"), {href: source, rel: "noreferrer"});
  panel.hidden = false;
}

const MOVES = {
  ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1],
  PageUp: [-20, 0], PageDown: [20, 0], Home: [0, -Infinity], End: [0, Infinity],
};
body.onkeydown = (event) => {
  const cell = event.target, move = MOVES[event.key];
  if (!move && event.key !== "Enter" && event.key !== " ") return;
  event.preventDefault();
  if (!move) return showDetails(cell);
  const within = (value, low, high) => Math.max(low, Math.min(high, value));
  const at = within(cell.parentElement.sectionRowIndex + move[0], 0, matching.length - 1);
  if (at >= body.rows.length) buildRows();
  const row = body.rows[at], next = row.cells[within(cell.cellIndex + move[1], 1, row.cells.length - 1)];
  (panel.hidden ? focusOn : showDetails)(next);
};
body.onclick = (event) => { if (event.target.matches("td")) showDetails(event.target); };
document.onkeydown = (event) => {
  if (event.key === "Escape") closeDetails();
  if (event.key === "/" && event.target !== byId("search")) {
    event.preventDefault();
    byId("search").focus();
  }
};
scroller.onscroll = window.onresize = fillWindow;
byId("filters").oninput = applyFilters;
byId("filters").onsubmit = (event) => event.preventDefault();
buildHeading();
applyFilters();
