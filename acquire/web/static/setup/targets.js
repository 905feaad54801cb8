// The columns that will hold the answers or the results. Each is one of the table's, or a new one.
import { byId } from "../dom.js";

const NEW_COLUMN = "";
const USUAL_NAME = { label: "label", screen: "decision", tune: "result" };
const numberIn = (input) => (input.value === "" ? null : input.valueAsNumber);

export class Targets {
  #box = byId("targets");
  #names = [];

  // `onRemove` is called when the person takes one away.
  constructor(onRemove) {
    this.onRemove = onRemove;
  }

  // Starts again with one target: `column`, or else a new one. `names` are the table's columns.
  reset(names, column) {
    this.#names = names;
    this.#box.replaceChildren();
    this.add(column);
  }

  add(column) {
    const row = byId("target").content.firstElementChild.cloneNode(true);
    const fields = fieldsOf(row);
    fields.column.append(...this.#names.map((name) => new Option(name, name)), new Option("A new column", NEW_COLUMN));
    fields.column.value = column ?? NEW_COLUMN;
    row.querySelector("button").onclick = () => {
      row.remove();
      this.onRemove();
    };
    this.#box.append(row);
    return fields.column;
  }

  // Shows the fields that apply. A new column that is left unnamed gets the usual name.
  draw(job) {
    const usual = USUAL_NAME[job];
    for (const [place, row] of [...this.#box.children].entries()) {
      const { column, name, task, classes, aim, value } = fieldsOf(row);
      row.hidden = place > 0 && job === "screen";
      row.ariaLabel = `Target ${place + 1}`;
      name.placeholder = place ? `${usual} ${place + 1}` : usual;
      name.parentElement.hidden = column.value !== NEW_COLUMN;
      classes.parentElement.hidden = job !== "label" || task.value === "regress";
      value.parentElement.hidden = job !== "tune" || ["maximize", "minimize"].includes(aim.value);
      row.querySelector(".buttons").hidden = place === 0;
    }
  }

  get chosen() {
    return [...this.#box.children].filter((row) => !row.hidden).map((row) => {
      const { column, name, task, classes, aim, value, low, high } = fieldsOf(row);
      const named = column.value || name.value.trim() || name.placeholder;
      const numbers = { value: numberIn(value), low: numberIn(low), high: numberIn(high) };
      return { name: named, task: task.value || null, classes: classes.value, aim: aim.value, ...numbers };
    });
  }
}

function fieldsOf(row) {
  return Object.fromEntries([...row.querySelectorAll("[data-field]")].map((field) => [field.dataset.field, field]));
}
