// The page's one state: the rows as they are shown, the drafts over them, and what the server said of each.
import { post } from "../requests.js";
import { Drafts } from "./drafts.js";

const PAGE = 200;
const MOST_IN_A_SAVE = 100;
const PATIENCE = 30_000;

export class State {
  rows = new Map(); // By id, in their order on screen.
  outcomes = new Map(); // By id: `notes`, or a `problem` and perhaps the cells that are `disputed`.
  table = null; // The server's last reply.
  notes = [];
  problem = "";
  saves = 0; // Under way, or waiting their turn.
  #most = PAGE;
  #queue = Promise.resolve();
  #isProblemOfRefresh = false;

  // `page.draw()` shows the state, and `page.hasFocus(id)` says whether the person is in that row.
  constructor(address, identity, page) {
    Object.assign(this, { address, identity, page, drafts: new Drafts(identity) });
  }

  // Stores the drafts. Gives whether none is left.
  async save() {
    this.saves += 1;
    [this.problem, this.notes] = ["", []];
    this.page.draw();
    await this.#inTurn(async () => {
      const ids = this.drafts.ids;
      for (let start = 0; start < ids.length; start += MOST_IN_A_SAVE) {
        await this.#exchange(this.drafts.send(ids.slice(start, start + MOST_IN_A_SAVE)));
      }
    }).catch((error) => this.fail(`Not saved. ${error.message} What you typed is kept in this browser.`));
    this.saves -= 1;
    this.page.draw();
    return !this.drafts.ids.length;
  }

  // Fetches what others have stored. Rows keep their places, unless the person has asked for more of them.
  async refresh({ reorders = false, shows = 0 } = {}) {
    this.#most += shows;
    try {
      await this.#inTurn(() => this.#exchange({}, reorders));
      if (this.#isProblemOfRefresh) this.fail("");
    } catch (error) {
      if (!this.problem) [this.problem, this.#isProblemOfRefresh] = [error.message, true];
    }
    this.page.draw();
  }

  showMore() {
    return this.refresh({ reorders: true, shows: PAGE });
  }

  fail(problem) {
    [this.problem, this.#isProblemOfRefresh] = [problem, false];
  }

  // One request at a time, so that an old reply never replaces a newer one.
  #inTurn(task) {
    const done = this.#queue.then(task).finally(() => this.drafts.endSending());
    this.#queue = done.catch(() => {});
    return done;
  }

  async #exchange(edits, reorders = false) {
    const visit = { identity: this.identity, edits, most: this.#most, keep: [...this.rows.keys(), ...this.drafts.ids] };
    const table = await post(`${this.address}/trials`, visit, { signal: AbortSignal.timeout(PATIENCE) });
    const outcomes = new Map(table.outcomes);
    this.table = table;
    this.notes.push(...table.notes);
    this.#place(table.rows, reorders);
    for (const row of table.rows) {
      if (outcomes.has(row.id)) this.#takeOutcome(row, outcomes.get(row.id));
      // A row that the person is working on stays as they saw it. If it has changed, saving it says so.
      else if (!this.drafts.of(row.id) && !this.page.hasFocus(row.id)) this.#takeNews(row);
    }
    for (const id of this.drafts.ids) if (!this.rows.has(id)) this.drafts.discard(id);
  }

  // Adds new rows at the end of the pending ones or of all, as the server's order would move rows that were just saved.
  #place(rows, reorders) {
    const [added, shown] = [rows.filter((row) => !this.rows.has(row.id)), [...this.rows.values()]];
    const end = shown.findLastIndex((row) => row.state === "pending") + 1;
    const [pending, others] = [true, false].map((wanted) => added.filter((row) => (row.state === "pending") === wanted));
    const order = reorders ? rows : [...shown.slice(0, end), ...pending, ...shown.slice(end), ...others];
    this.rows = new Map(order.map((row) => [row.id, this.rows.get(row.id) ?? row]));
  }

  #takeOutcome(row, outcome) {
    if (!outcome.problem) this.drafts.confirm(row);
    else if (this.drafts.of(row.id)) this.drafts.setSkipped(row, undefined); // A refused skip is not tried again.
    this.rows.set(row.id, row);
    this.outcomes.set(row.id, outcome);
  }

  #takeNews(row) {
    const before = this.rows.get(row.id);
    const isReplaced = ({ key, is_editable }) => is_editable && before.cells[key] && before.cells[key] !== row.cells[key];
    const changes = this.table.columns.filter(isReplaced).map(({ key, name }) => `${name} was ${before.cells[key]}`);
    if (changes.length) this.outcomes.set(row.id, { notes: [`Changed elsewhere: ${changes.join(", ")}.`] });
    else if (JSON.stringify(before.cells) !== JSON.stringify(row.cells)) this.outcomes.delete(row.id);
    this.rows.set(row.id, row);
  }
}
