// Turns keys and clicks into acts, and holds back those that cannot have been meant for the row on screen.
import { keyedBy } from "./options.js";

// In milliseconds. Nobody reads a row and answers within a GLANCE. Keys closer together than TYPING are one word.
const GLANCE = 300;
const TYPING = 500;
const DOUBLE_CLICK = 600;
const HABIT = 2000; // Many people end a digit with Enter, and may take this long over it.

export class Intent {
  #session;
  #onRelease;
  #lastDigit = null; // The key that was just taken as an answer, with the screen as it was before.
  #lastUnended = -Infinity; // When a digit last gave an answer, if nothing has been done since.
  #lastStray = -Infinity; // When a key last came with no row to take it.
  #lastAsked = -Infinity; // When Enter last asked whether to add a class.
  #lastStep = -Infinity; // When the row or the question last changed.

  // `onRelease` is called when a move that was held back may be sent.
  constructor(session, onRelease) {
    [this.#session, this.#onRelease] = [session, onRelease];
  }

  // A row counts as shown once its pictures are there too.
  markShown() {
    this.#session.screen.shownAt ??= performance.now();
  }

  // The second click of a double click would land on whatever the first one brought up.
  isEcho(click) {
    return click.detail > 1 && performance.now() - this.#lastStep < DOUBLE_CLICK;
  }

  // Whether to drop a key that was typed with no row in view, or that goes on from such typing.
  isStray(key) {
    const now = performance.now();
    const isStray = !this.isAfterDigit() && (!this.#session.screen || now - this.#lastStray < TYPING + GLANCE);
    if (isStray) this.#lastStray = key === "Enter" ? -Infinity : now;
    if (isStray && this.#session.screen) this.#session.screen.draft.remark = "You began typing before this row was shown. Start again.";
    return isStray;
  }

  // Takes a character that was typed outside the text box. Returns whether it went into the box.
  press(character) {
    if (this.#continuesDigit(character)) return this.#retype(character);
    const { draft } = this.#session.screen;
    const name = draft.text ? undefined : keyedBy(draft.question, character);
    if (name === undefined) draft.type(character === "/" && !draft.text ? "" : draft.text + character);
    else this.#answerByDigit(character, name);
    return name === undefined;
  }

  // Whether a digit has only just been taken as an answer.
  isAfterDigit() {
    return Boolean(this.#lastDigit) && performance.now() - this.#lastDigit.at < TYPING;
  }

  forgetDigit() {
    this.#release();
  }

  enter() {
    const draft = this.#session.screen?.draft;
    // What was typed or pointed at on this row cannot have been meant for another.
    const isOwn = Boolean(draft?.text.trim() || draft?.pointedAt || draft?.hasNewTicks);
    const isHabit = !isOwn && performance.now() - this.#lastUnended < HABIT;
    if (isHabit || (this.isAfterDigit() && this.#lastDigit.hasAnswered)) return this.#endDigit();
    const isNew = draft.highlighted?.group === "new";
    if (isNew && performance.now() - this.#lastAsked < GLANCE) return;
    if (!isOwn && performance.now() - this.#lastStep < GLANCE) return; // A second Enter would answer the next question.
    this.act(() => draft.enter(), { needsGlance: !isOwn });
    if (!isNew && draft.highlighted?.group === "new") this.#lastAsked = performance.now();
  }

  // Changes the draft, and stores the answer once it is complete. Returns the move, if it made one.
  act(change, { needsGlance = true } = {}) {
    const { draft } = this.#session.screen;
    if (!this.#hasSeen(needsGlance)) return undefined;
    this.#release();
    this.#lastUnended = -Infinity;
    const step = draft.step;
    change(draft);
    if (draft.isComplete || draft.step !== step) this.#lastStep = performance.now();
    return draft.isComplete ? this.#session.answer() : undefined;
  }

  // A row whose picture is broken can be skipped, and nothing else. One that is partly answered loses only a question.
  skip() {
    const { screen } = this.#session;
    if (screen?.draft.hasAnswered) this.act((draft) => draft.pass());
    else if (screen && (screen.shownAt === null || this.#hasSeen(true))) this.leave(() => this.#session.skip());
  }

  // Does something that brings up another row.
  leave(change) {
    this.#release();
    [this.#lastStep, this.#lastUnended] = [performance.now(), -Infinity];
    change();
  }

  #hasSeen(needsGlance) {
    const { shownAt, isFamiliar, draft } = this.#session.screen;
    const isFirst = this.#lastStep < 0 && this.#lastStray < 0;
    if (shownAt === null) draft.remark = "Nothing was stored, as the picture is not shown.";
    else if (needsGlance && !isFamiliar && !isFirst && performance.now() - shownAt < GLANCE) {
      draft.remark = "Nothing was stored, as this row had only just appeared.";
    } else return true;
    return false;
  }

  // The next row shows at once, but the answer is held back until the digit is known not to start a word or a number.
  #answerByDigit(digit, name) {
    const { screen } = this.#session;
    const before = { ...screen, draft: screen.draft.copy() };
    const move = this.act((draft) => draft.choose({ value: name }));
    const hasMoved = this.#session.screen !== screen;
    const hasAnswered = hasMoved || screen.draft.step !== before.draft.step;
    const last = (this.#lastDigit = { digit, before, hasAnswered, hasMoved, at: performance.now() });
    if (hasAnswered) this.#lastUnended = last.at;
    this.#session.heldBack = move?.mark ?? null;
    const releaseInTime = () => {
      if (this.#lastDigit !== last) return;
      if (this.isAfterDigit()) setTimeout(releaseInTime, TYPING / 10);
      else this.#release();
    };
    setTimeout(releaseInTime, TYPING / 10);
  }

  #endDigit() {
    const draft = this.#session.screen?.draft;
    if (draft && !this.isAfterDigit()) draft.remark = "That Enter only ended the digit before it.";
    this.#lastUnended = -Infinity;
    this.#release();
  }

  // A second key is an answer of its own within one row, or once the next row has had its glance.
  #continuesDigit(character) {
    if (!this.isAfterDigit()) return false;
    const [{ hasAnswered, hasMoved, at }, draft] = [this.#lastDigit, this.#session.screen?.draft];
    if (hasAnswered && !hasMoved && draft.question.kind === "number") return false;
    const isKey = draft && keyedBy(draft.question, character) !== undefined;
    return !isKey || (hasMoved && performance.now() - at < GLANCE);
  }

  #retype(character) {
    const { digit, before, hasMoved } = this.#lastDigit;
    if (hasMoved) this.#session.withdraw(before);
    else this.#session.screen.draft = before.draft;
    this.#lastDigit = null;
    before.draft.type(digit + character);
    return true;
  }

  #release() {
    const wasHeld = this.#session.heldBack !== null;
    [this.#lastDigit, this.#session.heldBack] = [null, null];
    if (wasHeld) this.#onRelease();
  }
}
