// Saves the whole view as a file: each row that it has, also those that were never scrolled to.
const FORMULA = /^[=+\-@\t\r]/;

function exportedCell(op, target, dtype) {
  const passes = passesAt(op, target, dtype);
  const text = passes.map(({status, mark}) => status + (mark && " (documented)")).join(", backward ") || "unknown";
  return limitsOf(passes) === "own" ? `${text} (it has limits)` : text;
}

function exportedRows() {
  const heading = ["operator", "target", "evidence", ...shown.dtypes.map((dtype) => data.dtypes[dtype].name)];
  return [heading, ...shown.rows.flatMap((op) => shown.targets.map((target) => [
    data.ops[op], data.targets[target].name, data.targets[target].known,
    ...shown.dtypes.map((dtype) => exportedCell(op, target, dtype)),
  ]))];
}

function asMarkdown([heading, ...rows]) {
  const escaped = (text) => text.replace(/[\\`*[\]<>|&~$!]|(?<![a-z\d])_|_(?![a-z\d])|(?<=\w):(?=\/\/)/gi, "\\$&");
  const lines = [heading.map(escaped), heading.map(() => "---"), ...rows.map((row) => row.map(escaped))];
  return lines.map((row) => `| ${row.join(" | ")} |\n`).join("");
}

function asCsv(rows) {
  const quoted = (text) => `"${(FORMULA.test(text) ? `'${text}` : text).replaceAll('"', '""')}"`;
  return rows.map((row) => `${row.map(quoted).join(",")}\r\n`).join("");
}

function saveView(name, format) {
  const href = URL.createObjectURL(new Blob([format(exportedRows())], {type: "text/plain;charset=utf-8"}));
  Object.assign(document.createElement("a"), {href, download: name}).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
