// Works out where cells that were copied from a spreadsheet belong.

const fold = (text) => text.trim().toLowerCase();
// A cell is either quoted, and may then hold tabs and line breaks, or runs to the next of those.
const CELL = /(?:"((?:[^"]|"")*)"|([^\t\n]*))([\t\n])/g;

// Splits the clipboard's text into lines of cells. Empty lines stay, as they keep the rows in step.
export function linesOf(text) {
  const lines = [[]];
  for (const [, quoted, bare, end] of `${text.replace(/\r\n?/g, "\n").replace(/\n+$/, "")}\n`.matchAll(CELL)) {
    lines.at(-1).push((quoted?.replaceAll('""', '"') ?? bare).replace(/\s+/g, " ").trim());
    if (end === "\n") lines.push([]);
  }
  return lines.slice(0, -1);
}

// Gives the filled `cells`, each with its `row`, `key` and `text`, and the names of any columns `leftOut`.
// `rows` and `columns` are those on screen, and the paste began in the cell `start`. What does not fit is refused whole.
export function placed(lines, rows, columns, start) {
  const editable = columns.filter((column) => column.is_editable);
  const named = lines[0].map((name) => editable.find((column) => fold(column.name) === fold(name)));
  const [header, body] = named.some(Boolean) ? [lines[0], lines.slice(1)] : [[], lines];
  const targets = header.length ? named : editable.slice(editable.findIndex((column) => column.key === start.key));
  if (body.some((line) => line.slice(targets.length).some(Boolean))) throw new Error("There are more columns than fit from this cell on.");

  const idAt = header.findIndex((name) => fold(name) === "id");
  const first = rows.findIndex((row) => row.id === start.id);
  const cells = [];
  for (const [place, line] of body.entries()) {
    if (!line.some(Boolean)) continue;
    const row = idAt < 0 ? rows[first + place] : rows.find((other) => other.id === line[idAt]);
    if (!row && idAt < 0) throw new Error(`There are ${body.length} rows to paste, and room for ${rows.length - first} from this cell down.`);
    if (!row) throw new Error(`No row on this page has the id “${line[idAt]}”.`);
    if (cells.some((cell) => cell.row === row)) throw new Error(`The id “${row.id}” stands twice.`);
    if (row.is_locked) throw new Error(`A program answers ${row.id}, so it takes no pasted cells.`);
    line.forEach((text, at) => text && targets[at] && cells.push({ row, key: targets[at].key, text }));
  }
  return { cells, leftOut: header.filter((name, at) => name && !named[at] && at !== idAt) };
}
