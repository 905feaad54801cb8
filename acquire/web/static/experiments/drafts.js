// What a person has typed and the server has not yet stored. It is kept in the browser, so it outlasts the tab.
//
// A row's draft has the `cells` that were typed, perhaps `is_skipped`, and the row as it was `seen` before that.

const seenOf = (row) => ({ cells: row.cells, is_skipped: row.state === "skipped" });

export class Drafts {
  #prefix;
  #byId = new Map();
  #stored = new Map();
  #sent = new Map();

  constructor(identity) {
    this.#prefix = `acquire results ${identity} `;
    for (const [key, text] of Object.entries(localStorage)) {
      if (!key.startsWith(this.#prefix)) continue;
      this.#stored.set(key.slice(this.#prefix.length), text);
      this.#byId.set(key.slice(this.#prefix.length), JSON.parse(text));
    }
  }

  get ids() {
    return [...this.#byId.keys()];
  }

  of(id) {
    return this.#byId.get(id);
  }

  type(row, key, text) {
    const draft = this.of(row.id) ?? { seen: seenOf(row), cells: {} };
    draft.cells[key] = text;
    // While a save is under way, the old text is an edit too: it takes that save back.
    if (text === (row.cells[key] ?? "") && !this.#sent.has(row.id)) delete draft.cells[key];
    this.#keep(row.id, draft);
  }

  setSkipped(row, isSkipped) {
    this.#keep(row.id, { ...(this.of(row.id) ?? { seen: seenOf(row), cells: {} }), is_skipped: isSkipped });
  }

  // Gives these rows' drafts as the server takes them, and remembers what was sent.
  send(ids) {
    this.#sent = new Map(ids.filter((id) => this.of(id)).map((id) => [id, structuredClone(this.of(id))]));
    return Object.fromEntries(this.#sent);
  }

  // Forgets what the server has stored of a row. Whatever was typed since it was sent stays.
  confirm(row) {
    const [draft, sent] = [this.of(row.id), this.#sent.get(row.id)];
    if (!draft) return;
    const seen = { ...seenOf(row), cells: { ...row.cells } };
    for (const key of Object.keys(draft.cells)) {
      if (draft.cells[key] === sent.cells[key]) delete draft.cells[key];
      else if (!(key in sent.cells)) seen.cells[key] = draft.seen.cells[key];
    }
    if (draft.is_skipped === sent.is_skipped) delete draft.is_skipped;
    this.#keep(row.id, { ...draft, seen });
  }

  endSending() {
    this.#sent.clear();
  }

  // After a conflict: the person has now seen this row, and gives up these cells.
  settle(row, givenUp) {
    const draft = this.of(row.id);
    for (const key of givenUp) delete draft.cells[key];
    this.#keep(row.id, { ...draft, seen: seenOf(row) });
  }

  discard(id) {
    this.#keep(id, { cells: {} });
  }

  #keep(id, draft) {
    const key = this.#prefix + id;
    if (Object.keys(draft.cells).length || draft.is_skipped !== undefined) {
      this.#byId.set(id, draft);
      this.#stored.set(id, JSON.stringify(draft));
      localStorage.setItem(key, this.#stored.get(id));
    } else {
      this.#byId.delete(id);
      if (localStorage.getItem(key) === this.#stored.get(id)) localStorage.removeItem(key); // Or it is another tab's.
    }
  }
}
