// Draws one trial: its cells, its buttons, and beneath them what the server said about it.
import { element, setText } from "../dom.js";

const NARROWEST = { condition: 2, context: 4, result: 6, added: 10 }; // In characters.

export class RowView {
  // `layout` has the `noun`, the `columns`, and whether the table `isReadOnly`. `actions` are called with the row's id.
  constructor(id, layout, actions) {
    Object.assign(this, { id, layout, actions, name: `${layout.noun} ${id}`, isOpen: false });
    this.state = element("span", { className: "state" });
    this.cells = new Map(layout.columns.map((column) => [column.key, this.#cell(column)]));
    this.change = this.#button("Change", () => this.#open());
    this.change.ariaLabel = `Change the conditions of ${this.name}`;
    this.skip = this.#button("Skip", () => actions.toggleSkip(id));
    this.message = element("p", { id: `message-${id}`.replace(/\s/g, "_") });
    this.choices = element(
      "span",
      { className: "buttons" },
      this.#button("Keep theirs", () => actions.settle(id, false)),
      this.#button("Save mine", () => actions.settle(id, true)),
    );
    const heading = element("th", { scope: "row", role: "rowheader" }, element("span", { "data-noun": layout.noun }, id), " ", this.state);
    const buttons = element("td", { className: "actions", role: "cell" }, this.change, " ", this.skip);
    const beneath = element("td", { colSpan: layout.columns.length + 2, role: "cell" }, element("div", {}, this.message, this.choices));
    this.beneath = element("tr", { className: "beneath", role: "row" }, beneath);
    const line = element("tr", { role: "row" }, heading, ...[...this.cells.values()].map((cell) => cell.box), buttons);
    this.element = element("tbody", { "data-id": id, role: "rowgroup" }, line, this.beneath);
  }

  // Shows the stored `row`, with the `draft` in its place where there is one, and the `outcome` of the last save.
  show(row, draft, outcome) {
    this.shown = [row, draft, outcome];
    this.element.dataset.state = row.state;
    const awaited = { true: "to be skipped", false: "to be restored" }[draft?.is_skipped];
    setText(this.state, awaited ?? (row.is_best ? "best" : row.state));
    this.state.classList.toggle("best", row.is_best);
    for (const column of this.layout.columns) this.#showCell(column, row, draft, outcome);

    const isFixed = this.layout.isReadOnly || row.is_locked;
    this.change.hidden = isFixed || this.isOpen || !this.layout.columns.some((column) => column.is_editable && !column.is_open);
    this.skip.hidden = isFixed || !["pending", "skipped"].includes(row.state);
    setText(this.skip, row.state === "skipped" ? "Restore" : "Skip");
    this.skip.ariaLabel = `${this.skip.textContent} ${this.name}`;

    setText(this.message, outcome?.problem ?? [row.remark, ...(outcome?.notes ?? [])].join(" ").trim());
    this.beneath.hidden = !this.message.textContent;
    this.beneath.classList.toggle("refused", Boolean(outcome?.problem));
    this.choices.hidden = !outcome?.disputed;
  }

  input(key) {
    return this.cells.get(key).input;
  }

  #showCell(column, row, draft, outcome) {
    const [cell, stored, typed] = [this.cells.get(column.key), row.cells[column.key] ?? "", draft?.cells[column.key]];
    const canType = column.is_editable && !this.layout.isReadOnly && (!row.is_locked || column.role === "added");
    if (!cell.input && canType && (column.is_open || this.isOpen || typed !== undefined)) {
      cell.input = this.#input(column);
      cell.input.style.setProperty("--characters", Math.min(Math.max(stored.length, NARROWEST[column.role]), 24));
      cell.text.replaceWith(cell.input);
    }
    setText(cell.text, stored);
    setText(cell.caption, typed !== undefined && stored ? `saved: ${stored}` : (row.captions[column.key] ?? ""));
    cell.box.classList.toggle("empty", !cell.input && !stored);
    if (!cell.input) return;
    if (cell.input.value !== (typed ?? stored)) cell.input.value = typed ?? stored;
    cell.input.classList.toggle("unsaved", typed !== undefined);
    cell.input.ariaInvalid = String(typed !== undefined && Boolean(outcome?.problem));
  }

  #cell(column) {
    const [text, caption] = [element("span"), element("small")];
    return { text, caption, box: element("td", { className: column.role, role: "cell", "data-label": column.title }, text, caption) };
  }

  #input(column) {
    const input = element("input", { autocomplete: "off", ariaLabel: `${column.name}, ${this.name}`, "data-key": column.key });
    input.setAttribute("aria-describedby", this.message.id);
    if (column.role === "result") input.dataset.target = column.name;
    if (column.role !== "added") Object.assign(input, { spellcheck: false, autocapitalize: "off" });
    if (column.choices.length) input.setAttribute("list", column.listId);
    return input;
  }

  #open() {
    this.isOpen = true;
    this.show(...this.shown);
    this.element.querySelector(".condition input, input").focus();
  }

  #button(text, onclick) {
    return element("button", { type: "button", className: "small", onclick }, text);
  }
}
