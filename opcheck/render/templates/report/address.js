// The address holds the whole view, so that it can be shared and reloaded. The controls only mirror it.
const form = byId("controls");
const TICKED = ["target", "dtype", "status"];
const boxes = (name) => [...form.querySelectorAll(`input[name=${name}]`)];
const positionOf = (list, name) => list.findIndex((one) => one.name === name);

// Return the view that the address asks for. Names that this page does not have are left out.
function readView() {
  const given = new URLSearchParams(location.hash.slice(1));
  const offered = (select, value) => [...byId(select).options].some((option) => option.value === value);
  const view = {
    query: given.get("q") ?? "",
    baseline: offered("baseline", given.get("baseline")) ? given.get("baseline") : "",
    show: offered("show", given.get("show")) ? given.get("show") : "lost",
    cell: given.getAll("cell"),
  };
  for (const name of TICKED) {
    view[name] = boxes(name).map((box) => box.value).filter((value) => given.getAll(name).includes(value));
  }
  return view;
}

// Put a view in the address. With `isStep`, Back returns to the view before it.
function writeView(view, isStep) {
  const pairs = [["q", view.query], ["baseline", view.baseline], ["show", view.baseline && view.show]];
  for (const name of [...TICKED, "cell"]) pairs.push(...view[name].map((value) => [name, value]));
  const address = "#" + new URLSearchParams(pairs.filter(([, value]) => value));
  if (address !== (location.hash || "#")) history[isStep ? "pushState" : "replaceState"](null, "", address);
}

function viewOfControls() {
  const view = {query: byId("search").value, baseline: byId("baseline").value, show: byId("show").value, cell: []};
  for (const name of TICKED) view[name] = new FormData(form).getAll(name);
  return view;
}

function setControls(view) {
  if (byId("search").value !== view.query) byId("search").value = view.query;
  byId("baseline").value = view.baseline;
  byId("show").value = view.show;
  byId("show").hidden = !view.baseline;
  for (const name of TICKED) boxes(name).forEach((box) => box.checked = view[name].includes(box.value));
  for (const name of ["target", "dtype"]) byId(`${name}-hint`).hidden = view[name].length > 0;
}
