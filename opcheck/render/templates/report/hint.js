// Says what the view leaves out, and offers the way to it.
const hint = byId("hint");
const MOST_WITH_SUGGESTIONS = 3;  // each name is held against every spelling
const offer = (line, label, changes) => add(line, "button", label).onclick = () => go(changes);

function hintAtNames(selection) {
  for (const op of selection.elsewhere) {
    const line = add(hint, "p", `This page does not have ${op}. Run: opcheck explain ${op}`), base = bases.get(op);
    if (base) line.append(". It is a form of:");
    if (base) offer(line, base, {query: base});
  }
  for (const [position, name] of selection.missing.entries()) {
    const near = position < MOST_WITH_SUGGESTIONS ? suggestions(name) : [];
    const isAlone = selection.missing.length === 1 && !selection.matches.length;
    const lead = isAlone && !selection.elsewhere.length ? "No operator has that name." : `No operator is called ${name}.`;
    const line = add(hint, "p", lead + (near.length ? " Did you mean:" : isAlone ? " Try a part of one." : ""));
    for (const op of near) offer(line, op, {query: op});
  }
}

function hintAtFilters(selection) {
  if (selection.matches.length && selection.targets.length === 1 && view.baseline) {
    add(hint, "p", "Tick another target to compare with the baseline.");
  } else if (selection.matches.length && !selection.rows.length) {
    const line = add(hint, "p", `The filters hide ${plural(selection.matches.length, "operator")}.`);
    offer(line, "Show them", {status: [], baseline: ""});
  }
  const unknown = view.baseline && view.show === "lost" ? selectionOf({...view, show: "unknown", status: []}).rows.length : 0;
  if (unknown) {
    const says = `Also, ${plural(unknown, "operator")} with support on ${view.baseline} ${unknown === 1 ? "is" : "are"} unknown on another target.`;
    offer(add(hint, "p", says), "List them", {show: "unknown", status: []});
  }
}

function drawHint(selection) {
  hint.replaceChildren();
  if (view.absent.length) add(hint, "p", `The link asks for ${view.absent.join(" and ")}, which this page does not have.`, "notice");
  hintAtNames(selection);
  hintAtFilters(selection);
}
