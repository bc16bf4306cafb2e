// Builds the grid. Targets stand side by side if they fit, and else each has its own row under the operator.
const grid = byId("grid"), body = grid.tBodies[0], scroller = grid.parentElement;
const BATCH = 40;  // operators; all of them at once would be 40,000 cells, so they are built as they are scrolled to
const WIDTH_FOR_WORDS = 100, WIDTH_FOR_FULL_NAMES = 72, WIDTH_OF_A_LETTER = 7.2, GAP = 10;  // pixels
const places = new WeakMap();  // for each cell's element: its operator, target and dtype
const hasGradients = data.targets.some((_, target) =>
  data.ops.some((_, op) => data.dtypes.some((_, dtype) => passesAt(op, target, dtype).length > 1)));
let shown, layout, lines, built;

function layoutFor({targets, dtypes}) {
  const room = scroller.clientWidth - 6, isNarrow = room < 600, least = hasGradients ? 34 : isNarrow ? 26 : 32;
  const beside = (room - (isNarrow ? 130 : 300) - GAP * targets.length) / (targets.length * dtypes.length);
  const isStacked = beside < Math.max(least, WIDTH_FOR_FULL_NAMES / dtypes.length);
  const label = isStacked ? (isNarrow ? 62 : 172) : isNarrow ? 130 : 300;
  const cell = Math.floor(Math.max(least, Math.min(isStacked ? (room - label) / dtypes.length : beside, 190)));
  return {isStacked, label, cell, inWords: cell >= WIDTH_FOR_WORDS * (hasGradients ? 1.85 : 1)};
}

function nameTarget(heading, target) {
  heading.textContent = data.targets[target].name + (target === shown.baseline ? " (baseline)" : "");
  add(heading, "small", data.targets[target].known.split(",")[0]);
  return heading;
}

function buildHeading() {
  grid.tHead.replaceChildren();
  const groups = layout.isStacked ? [null] : shown.targets;
  if (!layout.isStacked) {
    const names = add(grid.tHead, "tr");
    add(names, "th", "", "corner").style.border = "0";
    for (const target of groups) {
      Object.assign(nameTarget(add(names, "th"), target), {colSpan: shown.dtypes.length, scope: "colgroup"});
    }
  }
  const row = add(grid.tHead, "tr");
  add(row, "th", "", "corner");
  const dtypes = shown.dtypes.map((dtype) => data.dtypes[dtype]);
  const fits = dtypes.every(({name}) => layout.cell >= WIDTH_OF_A_LETTER * name.length);
  for (const {name, short} of groups.flatMap(() => dtypes)) {
    Object.assign(add(row, "th", fits ? name : short), {title: name, scope: "col"});
  }
}

function addCell(row, op, target, dtype) {
  const passes = passesAt(op, target, dtype), statuses = passes.map((pass) => pass.status);
  const text = passes.map(({status, mark}) => (layout.inWords ? status : data.symbols[status]) + mark).join("/");
  const worst = statuses.find((status) => status !== "supported") ?? statuses[0];
  const cell = add(row, "td", text, worst), hasLimits = passes.some((pass) => pass.hasLimits);
  cell.classList.toggle("limited", hasLimits);
  cell.classList.toggle("first", !layout.isStacked && dtype === shown.dtypes[0]);
  cell.classList.toggle("aside", target !== shown.baseline && !shown.passes(op, target, dtype));
  cell.title = `${data.ops[op]} in ${data.dtypes[dtype].name} on ${data.targets[target].name}: `
    + (statuses.join(", backward ") || "no cell") + (hasLimits ? "; it has limits" : "");
  cell.setAttribute("aria-label", cell.title);
  cell.tabIndex = -1;
  places.set(cell, {op, target, dtype, line: lines.length - 1, column: lines.at(-1).length});
  lines.at(-1).push(cell);
}

function buildMoreRows() {
  for (const op of shown.rows.slice(built, built += BATCH)) {
    const heading = add(add(body, "tr"), "th");
    add(heading, "span", data.ops[op], "op");
    Object.assign(heading, layout.isStacked ? {scope: "rowgroup", colSpan: shown.dtypes.length + 1} : {scope: "row"});
    for (const targets of layout.isStacked ? shown.targets.map((target) => [target]) : [shown.targets]) {
      const row = layout.isStacked ? add(body, "tr") : heading.parentElement;
      if (layout.isStacked) nameTarget(add(row, "th"), targets[0]).scope = "row";
      lines.push([]);
      for (const target of targets) for (const dtype of shown.dtypes) addCell(row, op, target, dtype);
    }
  }
}

function fillWindow() {
  const isNearEnd = () => scroller.scrollHeight - scroller.scrollTop < 2 * scroller.clientHeight;
  while (built < shown.rows.length && isNearEnd()) buildMoreRows();
}

function buildGrid(selection) {
  [shown, layout, lines, built] = [selection, layoutFor(selection), [], 0];
  grid.hidden = !shown.rows.length;
  grid.className = layout.isStacked ? "stacked" : "";
  grid.style.setProperty("--label", `${layout.label}px`);
  grid.style.setProperty("--cell", `${layout.cell}px`);
  body.replaceChildren();
  buildHeading();
  buildMoreRows();
  scroller.scrollTop = 0;
  fillWindow();
  if (lines.length) lines[0][0].tabIndex = 0;
}

// Return the element of a cell, building rows down to it. Return nothing if the view does not show it.
function elementAt({op, target, dtype}) {
  while (built <= shown.rows.indexOf(op)) buildMoreRows();
  const isIt = (place) => place.op === op && place.target === target && place.dtype === dtype;
  return lines.flat().find((cell) => isIt(places.get(cell)));
}

// Return the element that lies this many lines and columns from another, or the nearest one that exists.
function elementBeside(cell, down, right) {
  const {line, column} = places.get(cell), within = (at, list) => list[Math.max(0, Math.min(list.length - 1, at))];
  if (line + down >= lines.length && built < shown.rows.length) buildMoreRows();
  return within(column + right, within(line + down, lines));
}

function focusOn(cell) {
  body.querySelector("[tabindex='0']")?.setAttribute("tabindex", -1);
  cell.tabIndex = 0;
  cell.focus({preventScroll: true});
  cell.scrollIntoView({block: "nearest", inline: "nearest"});
}
