// Draws the table. Rows keep their elements and their places, so that nothing moves under a person who is typing.
import { element } from "../dom.js";
import { RowView } from "./row.js";

export class TableView {
  #views = new Map();
  #described = "";

  constructor(box, isReadOnly, actions) {
    Object.assign(this, { box, isReadOnly, actions, columns: [] });
  }

  // `entries` has each row's id, in order, with what `RowView.show` takes.
  show(noun, columns, entries) {
    const focused = this.cellOf(document.activeElement);
    const caret = focused && [document.activeElement.selectionStart, document.activeElement.selectionEnd];
    if (this.#described !== JSON.stringify(columns)) this.#build(noun, columns);
    let previous = this.table.tHead;
    for (const [id, shown] of entries) {
      if (!this.#views.has(id)) this.#views.set(id, new RowView(id, this.layout, this.actions));
      const view = this.#views.get(id);
      view.show(...shown);
      if (previous.nextSibling !== view.element) previous.after(view.element);
      previous = view.element;
    }
    const input = focused && this.input(focused.id, focused.key);
    if (input && input !== document.activeElement) {
      input.focus();
      input.setSelectionRange(...caret);
    }
  }

  row(id) {
    return this.#views.get(id);
  }

  input(id, key) {
    return this.row(id)?.input(key);
  }

  // Gives the `id` and the `key` of an element, if it is one of the table's inputs.
  cellOf(target) {
    return target.dataset?.key ? { id: target.closest("[data-id]").dataset.id, key: target.dataset.key } : null;
  }

  hasFocus(id) {
    return this.cellOf(document.activeElement)?.id === id;
  }

  #build(noun, columns) {
    this.#described = JSON.stringify(columns);
    this.#views.clear();
    const firstResult = columns.findIndex((column) => column.role === "result");
    this.columns = columns.map((column, place) => ({
      ...column,
      title: column.role === "prediction" ? `predicted ${column.name} (90% interval)` : column.name,
      // The others are text until the person asks to change them.
      is_open: column.role === "context" || place >= firstResult,
      listId: `choices-${place}`,
    }));
    this.layout = { noun, columns: this.columns, isReadOnly: this.isReadOnly };
    const heading = (title) => element("th", { scope: "col", role: "columnheader" }, title);
    const titles = [noun, ...this.columns.map((column) => column.title), element("span", { className: "unseen" }, "Actions")];
    const head = element("thead", { role: "rowgroup" }, element("tr", { role: "row" }, ...titles.map(heading)));
    const lists = this.columns.map(({ listId, choices }) => element("datalist", { id: listId }, ...choices.map((choice) => new Option(choice))));
    this.table = element("table", { role: "table" }, head);
    this.box.replaceChildren(this.table, ...lists);
  }
}
