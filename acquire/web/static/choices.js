// The classes on offer for what has been typed, and the keys that pick them.
const MOST_SHOWN = 12;

export class Choices {
  classes = [];
  isClosed = false;

  // New classes go last, so that no key changes its meaning under someone's fingers.
  learn(classes) {
    this.classes = [...new Set([...this.classes, ...classes])];
  }

  // Up to nine classes have a digit each. Where all are single digits, each is its own key.
  keyOf(name) {
    if (this.classes.every((other) => /^\d$/.test(other))) return this.classes.length > 1 ? name : null;
    const areFew = this.classes.length <= 9 && !this.classes.some((other) => /^\d/.test(other));
    return areFew ? String(this.classes.indexOf(name) + 1) : null;
  }

  matching(typed) {
    const text = typed.trim();
    const folded = text.toLowerCase();
    const rank = (name) => {
      const lower = name.toLowerCase();
      const hasEveryWord = folded.split(/\s+/).every((word) => lower.includes(word));
      return [name === text, lower === folded, lower.startsWith(folded), hasEveryWord].indexOf(true);
    };
    const found = this.classes.filter((name) => rank(name) >= 0).sort((a, b) => rank(a) - rank(b));
    const offers = found.slice(0, MOST_SHOWN).map((name) => ({ name, key: text ? null : this.keyOf(name) }));
    const isNew = text && !this.isClosed && !found.some((name) => name.toLowerCase() === folded);
    return isNew ? [...offers, { name: text, isNew }] : offers;
  }
}
