// Sends a person's moves in order. Each stays in the browser's storage until the server has stored or refused it.

export function post(address, body) {
  return fetch(address, { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) });
}

export class Outbox {
  #key;
  #send;
  #isBusy = false;
  #isWanted = false;
  isOffline = false;

  // `send(move)` gives false if it should be tried again. With no move, it only asks for news.
  constructor(key, send) {
    [this.#key, this.#send] = [key, send];
  }

  get moves() {
    return JSON.parse(localStorage.getItem(this.#key) ?? "[]");
  }

  add(move) {
    localStorage.setItem(this.#key, JSON.stringify([...this.moves, { ...move, mark: Math.random() }]));
    this.flush();
  }

  remove(move) {
    localStorage.setItem(this.#key, JSON.stringify(this.moves.filter((other) => other.mark !== move?.mark)));
  }

  async flush() {
    this.#isWanted = true;
    if (this.#isBusy) return;
    this.#isBusy = true;
    try {
      while (this.#isWanted || this.moves.length) {
        this.#isWanted = false;
        if (!(await this.#send(this.moves[0]))) break;
      }
    } finally {
      this.#isBusy = false;
    }
  }
}
