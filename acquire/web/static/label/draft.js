// Holds the answer that a person is putting together for one row. It goes through the questions one by one.
import { NO_TAG, joinTags, meantBy, nounFor, optionsFor, readNumber, tagsIn } from "./options.js";

export class Draft {
  answers = {}; // By question, in the form that is stored.
  newClasses = [];
  step = 0; // The question that is being answered.
  ticks = []; // Its tags so far.
  text = "";
  pointedAt = null; // The id of the option that the arrow keys, or a first Enter, went to.
  remark = ""; // Why the last key stored nothing.
  isComplete = false;
  steps = []; // Those answered or passed over here, in order.
  #source;

  // `source` gives the `questions` and the row's `hints` as they are now. `answers` are filled in from the start.
  constructor(source, answers) {
    this.#source = source;
    this.answers = { ...answers };
    this.goTo(Math.max(this.#firstOpen(), 0));
  }

  copy() {
    return Object.assign(new Draft(this.#source), structuredClone({ ...this }));
  }

  get question() {
    return this.#source.questions()[this.step];
  }

  get hints() {
    return this.#source.hints()[this.question.name] ?? {};
  }

  // What Enter accepts while nothing has been typed, ticked or answered.
  get offer() {
    const isBlank = !this.text.trim() && !this.ticks.length && !this.pointedAt && !(this.question.name in this.answers);
    return isBlank ? (this.hints.suggestion ?? this.hints.guess?.prediction ?? null) : null;
  }

  get options() {
    const added = this.ticks.filter((tag) => !this.question.classes.some(({ name }) => name === tag));
    const classes = [...this.question.classes, ...added.map((name) => ({ name }))];
    return optionsFor({ ...this.question, classes }, this.text, this.hints.likeliest);
  }

  get highlighted() {
    const options = this.options;
    return options.find(({ id }) => id === this.pointedAt) ?? meantBy(this.question, this.text, options);
  }

  goTo(step) {
    this.step = step;
    const { kind, name } = this.question;
    this.type(kind === "number" ? String(this.answers[name] ?? "") : "");
    this.ticks = kind === "tags" ? tagsIn(this.answers[name] ?? this.hints.kept) : [];
  }

  type(text) {
    [this.text, this.pointedAt, this.remark] = [text, null, ""];
  }

  point(places) {
    const [options, now] = [this.options, this.highlighted?.id];
    const place = options.findIndex(({ id }) => id === now) + places;
    [this.pointedAt, this.remark] = [options[Math.min(Math.max(place, 0), options.length - 1)]?.id ?? null, ""];
  }

  choose({ value, group }) {
    if (group === "new") this.newClasses.push(value);
    if (this.question.kind !== "tags" || value === NO_TAG) return this.give(value);
    this.ticks = this.ticks.includes(value) ? this.ticks.filter((tag) => tag !== value) : [...this.ticks, value];
    this.type("");
  }

  give(value) {
    this.answers[this.question.name] = value;
    this.pass();
  }

  // Goes on to the next question that is open, whether or not this one has an answer.
  pass() {
    this.steps.push(this.step);
    if (this.#firstOpen() < 0) this.isComplete = true;
    else this.goTo(this.#firstOpen());
  }

  enter({ takesOffer = true } = {}) {
    const [{ kind, name }, text, option, offer] = [this.question, this.text.trim(), this.highlighted, this.offer];
    if (option) this.choose(option);
    else if (takesOffer && offer !== null) this.give(offer);
    else if (kind === "number") this.#enterNumber(text);
    else if (text) this.#askAbout(text);
    else if (kind === "tags") this.give(joinTags(this.ticks));
    else if (name in this.answers) this.give(this.answers[name]);
    else this.remark = "Choose a class first.";
  }

  get hasAnswered() {
    return this.steps.length > 0;
  }

  get hasNewTicks() {
    return this.ticks.some((tag) => !tagsIn(this.hints.kept).includes(tag)) && !(this.question.name in this.answers);
  }

  // Whether anything has been chosen here that is not stored yet.
  get isBegun() {
    return this.hasNewTicks || this.hasAnswered;
  }

  // Takes back the last thing that was done in this row.
  back() {
    if (this.hasNewTicks) this.ticks.pop();
    else {
      const step = this.steps.pop();
      delete this.answers[this.#source.questions()[step].name];
      this.goTo(step);
    }
  }

  #firstOpen() {
    return this.#source.questions().findIndex(({ name }, step) => !(name in this.answers) && !this.steps.includes(step));
  }

  #enterNumber(text) {
    const values = readNumber(text);
    if (values.length === 1) this.give(values[0]);
    else if (values.length) this.remark = `Is “${text}” ${values.join(" or ")}? Choose one.`;
    else this.remark = `${text ? `“${text}” is not a number` : "Type a number"}. If the row has none, skip it.`;
  }

  #askAbout(text) {
    const [noun, options] = [nounFor(this.question), this.options];
    const others = options.some(({ group }) => group !== "new");
    this.pointedAt = options.find(({ group }) => group === "new")?.id ?? null;
    const alternative = others ? ", or choose another" : "";
    if (this.pointedAt) this.remark = `No ${noun} is named “${text}”. Press Enter again to add it${alternative}.`;
    else if (others) this.remark = `Choose the ${noun} that you mean.`;
    else this.remark = `“${text}” is not a ${noun} of this campaign.${this.question.is_closed ? " You can add it below." : ""}`;
  }
}
