// Holds the page's whole state, and has no part in drawing it. Three rules keep an answer to what the person meant:
//   1. The row on screen changes only when they act on it, never because of what the server says.
//   2. A move names the row and the version that were on screen, and the server refuses it if that is out of date.
//   3. What they are shown is the server's last queue, with their unsent moves laid over it and marked as unsaved.
import { Draft } from "./draft.js";
import { Kept } from "./kept.js";
import { Outbox } from "./outbox.js";
import { tagsIn } from "./options.js";

const IDLE_AFTER = 15 * 60_000;
const RETRY_AFTER = 20_000;

const repeats = (answer, other) => Object.entries(answer).every(([name, value]) => other?.[name] === value);

export class Session {
  queue = null; // The server's last reply.
  screen = null; // The row in view: its `id`, `version`, `draft` and `note`; null while there is none.
  trouble = null; // Why the last request failed.
  failure = null; // Why no rows could be chosen, and when that was.
  notices = []; // Moves that were not stored.
  heldBack = null; // The mark of a move that may yet be withdrawn.
  showsGuesses = false;
  lastActive = performance.now();
  #rows = new Map();
  #drafts; // By id, the answers that were begun and not finished.
  #replaced; // By id, the answers that were changed, the latest first.
  #first; // Rows to show before the others.
  #passed = new Set();

  // `store` names the campaign in the browser's storage.
  // `review` is null for new rows, and else names this search for doubted answers.
  constructor(store, by, review) {
    Object.assign(this, { by, review, outbox: new Outbox(`acquire ${store} ${by}`) });
    this.#drafts = new Kept(`acquire drafts ${store} ${by}`);
    this.#replaced = new Kept(`acquire replaced ${store} ${by}`);
    this.#first = this.#drafts.names;
  }

  // What the server is told

  visit() {
    const now = performance.now();
    return {
      by: this.by,
      review: this.review,
      guesses: this.showsGuesses,
      known: [...this.#rows.keys()],
      is_active: now - this.lastActive < IDLE_AFTER,
      may_fit: !this.failure || now - this.failure.at > RETRY_AFTER,
    };
  }

  nextMove() {
    const [move] = this.outbox.moves;
    return move?.mark === this.heldBack ? undefined : move;
  }

  receive(queue, move, refusal) {
    if (move) this.#close(move, refusal ? undefined : queue.moved);
    if (refusal) this.#refuse(move, refusal);
    if (queue.problem) this.failure = { error: queue.problem, at: performance.now() };
    else if (!queue.is_paused) this.failure = null;
    [this.queue, this.trouble] = [queue, null];
    const needed = new Set([this.screen?.id, ...this.outbox.moves.map(({ id }) => id)]);
    const earlier = this.#rows;
    this.#rows = new Map([...earlier].filter(([id]) => needed.has(id)));
    for (const row of [...queue.items, ...queue.recent]) {
      this.#rows.set(row.id, { cells: earlier.get(row.id)?.cells, cut: earlier.get(row.id)?.cut, ...row });
    }
    if (!this.screen) this.#showNext();
  }

  // What the person is shown

  // A class that was added here is on offer at once.
  get questions() {
    return (this.queue?.questions ?? []).map((question) => {
      const named = (value) => (question.kind === "tags" ? tagsIn(value) : [value]);
      const added = this.outbox.moves.flatMap(({ answer, new_classes }) =>
        named(answer?.[question.name]).filter((name) => new_classes?.includes(name)),
      );
      const unknown = [...new Set(added)].filter((name) => !question.classes.some((entry) => entry.name === name));
      return { ...question, classes: [...question.classes, ...unknown.map((name) => ({ name }))] };
    });
  }

  get waiting() {
    const ids = this.#lists().waiting.filter((id) => !this.#passed.has(id) && this.#rows.has(id));
    return [...new Set([...this.#first.filter((id) => ids.includes(id)), ...ids])].map((id) => this.row(id));
  }

  get recent() {
    return this.#lists().recent.map((id) => this.row(id));
  }

  // Whether the row on screen has been dealt with elsewhere, or has gone to someone else.
  get isScreenStale() {
    return Boolean(this.screen) && !this.screen.isChange && !this.#lists().waiting.includes(this.screen.id);
  }

  // A row as it will be once the unsent moves are stored. Its version is then that `after` the last of them.
  row(id) {
    let row = this.#rows.get(id) ?? { id };
    for (const { action, answer, note, version, mark } of this.outbox.moves.filter((move) => move.id === id)) {
      const said = { answer: answer ?? null, is_skipped: action === "skip", can_undo: action !== "settle", case: null };
      row = { ...row, isUnsaved: true, ...(action === "note" ? { note } : { ...said, replaced_by: null, version, after: mark }) };
    }
    return row;
  }

  // What the person does

  // Returns the move, unless the answer is the one that the person had given already.
  answer() {
    const { id, draft, isChange, isCase } = this.screen;
    const before = isChange ? this.row(id).answer : null;
    if (before && repeats(draft.answers, before)) return this.#leave();
    this.#replaced.set(id, before ? [before, ...this.#earlier(id)] : undefined);
    this.#drafts.set(id, undefined);
    const action = isCase && !isChange ? "settle" : "tell";
    return this.#move({ action, id, answer: draft.answers, new_classes: draft.newClasses });
  }

  // Only a row that waits for this person is set aside. Any other is just left as it is.
  skip() {
    const { id, isChange, isCase } = this.screen;
    if (isCase && !isChange) this.#passed.add(id);
    if (isChange || isCase || this.isScreenStale) this.#leave();
    else this.#move({ action: "skip", id });
  }

  undo() {
    if (this.screen?.draft.isBegun) return this.screen.draft.back();
    const isInReach = ({ id, can_undo }) => (can_undo || !this.#passed.has(id)) && id !== this.screen?.id;
    const row = this.recent.find((row) => isInReach(row) || this.#earlier(row.id).length);
    if (!row || !this.#rows.has(row.id)) return;
    if (this.#earlier(row.id).length) this.#changeBack(row);
    else if (this.review) this.open(row.id);
    else if (row.can_undo) {
      this.#follow(row.id, { action: "undo" });
      this.open(row.id);
    } else {
      this.#passed.add(row.id);
      const why = row.is_skipped && !row.replaced_by ? "Its place in the budget has gone to another row." : "It can only be changed.";
      this.#notify({ action: "undo", id: row.id }, `${why} Undo again to reach the row before it.`);
    }
  }

  // Shows a row that waits, or one whose answer is to be changed. The row that was in view comes next.
  open(id) {
    if (!this.#rows.has(id)) return;
    this.saveNote();
    if (this.screen) this.#first.unshift(this.screen.id);
    this.#passed.delete(id);
    this.#show(id, { isFamiliar: true });
  }

  // A row that has an answer already keeps that one until the new one is complete.
  keepDraft() {
    const { id, draft, isChange, isCase } = this.screen ?? {};
    if (draft && !isChange && !isCase) this.#drafts.set(id, draft.isBegun ? { ...draft, remark: "" } : undefined);
  }

  saveNote() {
    const { id, note, savedNote } = this.screen ?? {};
    if (note === savedNote) return;
    this.outbox.add({ action: "note", id, note, was: savedNote });
    this.screen.savedNote = note;
  }

  // Takes back the move that was held back, if there is one, and returns to the screen that it was made on.
  withdraw(screen) {
    const { mark, version, after } = this.outbox.moves.find(({ mark }) => mark === this.heldBack) ?? screen;
    this.outbox.remove(mark);
    [this.heldBack, this.screen] = [null, { ...screen, version, after, savedNote: screen.note }];
  }

  forgetPassed() {
    this.#passed.clear();
  }

  dismiss(notice) {
    this.notices = this.notices.filter((other) => other !== notice);
  }

  #lists() {
    const ids = (rows) => rows?.map(({ id }) => id) ?? [];
    let [waiting, recent] = [ids(this.queue?.items), ids(this.queue?.recent)];
    for (const { action, id } of this.outbox.moves.filter(({ action }) => action !== "note")) {
      [waiting, recent] = [waiting, recent].map((list) => list.filter((other) => other !== id));
      (action === "undo" ? waiting : recent).unshift(id);
    }
    return { waiting, recent };
  }

  // What this person had answered before their present answer. A change that was refused or withdrawn does not count.
  #earlier(id) {
    const { answer, replaced_by } = this.row(id);
    const answers = answer && !replaced_by ? (this.#replaced.get(id) ?? []) : [];
    return answers.length && repeats(answer, answers[0]) ? answers.slice(1) : answers;
  }

  #changeBack({ id, answer, can_undo }) {
    const [earlier, ...others] = this.#earlier(id);
    this.#replaced.set(id, others);
    // A new answer would keep the targets that it leaves out.
    if (can_undo && Object.keys(answer).some((name) => !(name in earlier))) this.#follow(id, { action: "undo" });
    this.#follow(id, { action: "tell", answer: earlier });
    this.open(id);
  }

  // Makes a move on a row as the list of last answers shows it.
  #follow(id, fields) {
    const { version, after } = this.row(id);
    this.outbox.add({ ...fields, id, version, after });
  }

  #move(fields) {
    const { id, version, after } = this.screen;
    this.saveNote();
    const move = this.outbox.add({ ...fields, version, after });
    this.notices = this.notices.filter((notice) => notice.move.id !== id && notice.move.action !== "undo");
    this.#leave();
    return move;
  }

  #leave() {
    this.saveNote();
    this.#first = this.#first.filter((id) => id !== this.screen.id);
    this.screen = null;
    this.#showNext();
  }

  #showNext() {
    const [row] = this.waiting;
    if (row) this.#show(row.id, { isFamiliar: false });
  }

  #show(id, { isFamiliar }) {
    const row = this.row(id);
    const isChange = !this.#lists().waiting.includes(id);
    const source = { questions: () => this.questions, hints: () => this.row(id).hints ?? {} };
    const draft = new Draft(source, isChange ? row.answer : row.known);
    const [{ version, after, note }, isCase] = [row, Boolean(row.case)];
    if (!isChange && !isCase) Object.assign(draft, this.#drafts.get(id));
    this.screen = { id, version, after, draft, note, savedNote: note, isChange, isCase, isFamiliar, shownAt: null };
  }

  // Whatever was to follow a stored move takes the row's new version. After a refused one, it keeps the old.
  #close(move, version) {
    const rebased = (later) => (later.after === move.mark ? { ...later, version: version ?? move.version, after: undefined } : later);
    this.outbox.remove(move.mark);
    this.outbox.update(rebased);
    if (this.screen) Object.assign(this.screen, rebased(this.screen));
  }

  #refuse(move, reason) {
    if (move.action !== "note") this.#first.unshift(move.id);
    this.#notify(move, reason);
  }

  #notify(move, reason) {
    this.notices = [...this.notices, { move, reason }];
  }
}
