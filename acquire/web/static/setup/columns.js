// The table of columns: what each holds, how it is read, and the person's changes to that.
import { byId, element } from "../dom.js";

const READINGS = {
  number: "Number",
  category: "Category",
  date: "Date",
  text: "Text",
  smiles: "Molecule (SMILES)",
  id: "The row's id",
  group: "Group, such as a customer",
  shared: "One value for a batch",
  context: "Measured, not chosen",
  unused: "Only shown",
};
const LONGEST_EXAMPLES = 55;
const NOT_FOR_EXPERIMENTS = ["date", "text", "group"];
const ONLY_FOR_EXPERIMENTS = ["shared", "context"];

export class Columns {
  #changes = new Map();
  #lines = new Map();

  reset(names) {
    this.#changes.clear();
    this.#lines = new Map(names.map((name) => [name, { select: this.#select(name), caption: element("small") }]));
    const row = ([name, { select, caption }]) => element("tr", {}, element("th", { scope: "row" }, name, caption), element("td", {}, select));
    byId("columns").replaceChildren(...[...this.#lines].map(row));
  }

  // Shows how the server reads each column. Where it has refused the choices, it has no reading.
  draw({ columns, rows }, job, targets) {
    const changes = this.changes(job);
    for (const { name, reading, examples, filled } of columns) {
      const [{ select, caption }, isTarget] = [this.#lines.get(name), targets.includes(name)];
      const gaps = filled === 0 ? "empty" : filled < rows ? ` (filled in ${filled} of ${rows} rows)` : "";
      caption.textContent = shortened(examples.join(" · ")) + gaps;
      const offered = Object.entries(READINGS).filter(([kind]) => offers(job, kind));
      const options = isTarget ? [["", job === "tune" ? "A result" : "The answer"]] : [["", "Find out"], ...offered];
      // They are replaced only if they differ, as that would close a list that the person has open.
      if (select.textContent !== options.map(([, text]) => text).join("")) {
        select.replaceChildren(...options.map(([value, text]) => new Option(text, value)));
      }
      select.value = changes[name] ?? reading ?? "";
      if (select.selectedIndex < 0) select.selectedIndex = 0;
      select.disabled = isTarget;
    }
  }

  changes(job) {
    return Object.setPrototypeOf(Object.fromEntries([...this.#changes].filter(([, kind]) => kind && offers(job, kind))), null);
  }

  #select(name) {
    const select = element("select", { ariaLabel: `Read ${name} as` });
    select.onchange = () => this.#changes.set(name, select.value);
    return select;
  }
}

function shortened(text) {
  return text.length > LONGEST_EXAMPLES ? `${text.slice(0, LONGEST_EXAMPLES)}…` : text;
}

function offers(job, kind) {
  return !(job === "tune" ? NOT_FOR_EXPERIMENTS : ONLY_FOR_EXPERIMENTS).includes(kind);
}
