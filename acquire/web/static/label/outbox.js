// Keeps a person's moves, in order, until the server has stored or refused each. They outlive the tab.

export class Outbox {
  #key;

  // It starts with what earlier tabs left. Should one of those still be open, the server stores each move only once.
  constructor(key) {
    this.#key = key;
    this.moves = this.#kept();
  }

  // Returns the move with the `mark` that names it from now on.
  add(move) {
    const marked = { ...move, mark: Math.random() };
    this.#change((moves) => [...moves, marked]);
    return marked;
  }

  remove(mark) {
    this.#change((moves) => moves.filter((move) => move.mark !== mark));
  }

  update(change) {
    this.#change((moves) => moves.map(change));
  }

  // The storage is changed apart from this tab's list, as it may hold the moves of other tabs too.
  #change(change) {
    this.moves = change(this.moves);
    localStorage.setItem(this.#key, JSON.stringify(change(this.#kept())));
  }

  #kept() {
    return JSON.parse(localStorage.getItem(this.#key) ?? "[]");
  }
}
