// Joins the parts: each event changes the view, and the page is drawn from the view alone.
const wideScreen = matchMedia("(min-width: 900px)");
const MOVES = {
  ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1],
  PageUp: [-20, 0], PageDown: [20, 0], Home: [0, -Infinity], End: [0, Infinity],
};
let view, isTyping = false;

function drawTallies(selection) {
  const inWords = (counts) => counts.map(([status, count]) => `${count.toLocaleString("en")}\u00a0${status}`).join(", ");
  byId("tallies").replaceChildren();
  for (const target of selection.matches.length ? selection.targets : []) {
    const box = add(byId("tallies"), "div"), [forward, backward] = [0, 1].map((pass) => tally(selection, target, pass));
    add(add(box, "p"), "b", data.targets[target].name).after(` (${data.targets[target].known})`);
    const bar = add(box, "div", "", "bar");
    for (const [status, count] of forward) if (count) add(bar, "span", "", status).style.flex = count;
    add(box, "p", inWords(forward) + (backward.length ? `. Backward: ${inWords(backward)}` : ""));
  }
}

// Say what the view leaves out, and offer the way to it.
function drawHint(selection) {
  const hint = byId("hint"), offer = (label, changes) => add(hint, "button", label).onclick = () => go(changes);
  hint.textContent = selection.elsewhere.map((op) => `This page does not have ${op}. Run: opcheck explain ${op} `).join("");
  if (!selection.matches.length && !selection.elsewhere.length) {
    const near = suggestions(view.query);
    hint.append(near.length ? "No operator has that name. Did you mean:" : "No operator has that name. Try a part of one.");
    for (const op of near) offer(op, {query: op});
  } else if (selection.targets.length === 1 && view.baseline) {
    hint.append("Tick another target to compare with the baseline.");
  } else if (selection.matches.length && !selection.rows.length) {
    hint.append(`The filters hide ${plural(selection.matches.length, "operator")}.`);
    offer("Show them", {status: [], baseline: ""});
  }
  const unknown = view.baseline && view.show === "lost" ? selectionOf({...view, show: "unknown", status: []}).rows.length : 0;
  if (unknown) {
    hint.append(` Also, ${plural(unknown, "operator")} with support on ${view.baseline} ${unknown === 1 ? "is" : "are"} unknown on another target.`);
    offer("List them", {show: "unknown", status: []});
  }
}

// Return the element of the cell that the view names, if it is shown.
function chosenElement() {
  const [op, dtype, target] = view.cell;
  return view.cell.length ? elementAt({
    op: data.ops.indexOf(op), dtype: positionOf(data.dtypes, dtype), target: positionOf(data.targets, target),
  }) : undefined;
}

function draw() {
  view = readView();
  setControls(view);
  const selection = selectionOf(view);
  byId("count").textContent = `${selection.rows.length} of ${plural(data.ops.length, "operator")}`;
  const isFiltered = selection.rows.length < selection.matches.length;
  byId("counted").textContent = isFiltered ? `The bars count the cells of all ${selection.matches.length}.` : "";
  drawTallies(selection);
  drawHint(selection);
  buildGrid(selection);
  const cell = chosenElement();
  showPanel(cell, closePanel);
  if (cell) focusOn(cell);
}

function go(changes, isStep = true) {
  writeView({...view, cell: [], ...changes}, isStep);
  draw();
}

function openPanel(cell) {
  const {op, target, dtype} = places.get(cell);
  view.cell = [data.ops[op], data.dtypes[dtype].name, data.targets[target].name];
  writeView(view, panel.hidden);
  if (!wideScreen.matches) byId("choices").open = false;
  showPanel(cell, closePanel);
  focusOn(cell);
}

function closePanel() {
  const cell = body.querySelector("[aria-selected]");
  view.cell = [];
  writeView(view, false);
  showPanel();
  if (cell) focusOn(cell);
}

function openFirstResult() {
  const cells = lines.flat(), isAskedFor = ({op, target, dtype}) => shown.passes(op, target, dtype);
  if (cells.length) openPanel(cells.find((cell) => isAskedFor(places.get(cell))) ?? cells[0]);
  else byId("hint").querySelector("button")?.click();
}

form.oninput = ({target}) => {
  const isSearch = target === byId("search");
  go(viewOfControls(), !(isSearch && isTyping));  // one search is one step back, however many letters it has
  isTyping = isSearch;
};
form.onsubmit = (event) => event.preventDefault();
byId("search").onblur = () => { isTyping = false; };
byId("search").onkeydown = (event) => { if (event.key === "Enter" && !event.isComposing) openFirstResult(); };
byId("reset").onclick = () => go({query: "", baseline: "", target: [], dtype: [], status: []});
body.onclick = ({target}) => { if (places.has(target)) openPanel(target); };
body.onkeydown = (event) => {
  const move = MOVES[event.key], opens = event.key === "Enter" || event.key === " ";
  if (event.altKey || event.ctrlKey || event.metaKey || !(move || opens)) return;  // Alt+Left is the browser's Back
  event.preventDefault();
  (opens || !panel.hidden ? openPanel : focusOn)(move ? elementBeside(event.target, ...move) : event.target);
};
document.onkeydown = (event) => {
  if (event.key === "Escape" && !panel.hidden) closePanel();
  if (event.key === "/" && event.target !== byId("search") && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    byId("search").select();
  }
};
scroller.onscroll = fillWindow;
// A phone's keyboard changes only the height, and must not move the grid.
window.onresize = () => JSON.stringify(layoutFor(shown)) === JSON.stringify(layout) ? fillWindow() : draw();
window.onpopstate = window.onpageshow = () => { isTyping = false; draw(); };
wideScreen.onchange = () => { byId("choices").open = byId("about").open = wideScreen.matches; };
wideScreen.onchange();
draw();
