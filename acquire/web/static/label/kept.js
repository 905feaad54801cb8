// Keeps named values in the browser, so that they outlast a reload. Each is read afresh, as other tabs share them.

export class Kept {
  #key;

  constructor(key) {
    this.#key = key;
  }

  get names() {
    return [...this.#all().keys()];
  }

  get(name) {
    return this.#all().get(name);
  }

  // A value of undefined is forgotten.
  set(name, value) {
    const entries = [...this.#all().set(name, value)].filter(([, kept]) => kept !== undefined);
    localStorage.setItem(this.#key, JSON.stringify(entries));
  }

  #all() {
    return new Map(JSON.parse(localStorage.getItem(this.#key) ?? "[]"));
  }
}
