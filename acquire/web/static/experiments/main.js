// The table of experiments: turns what the person does into changes of the state, and draws that.
import { byId, counted, element, setText, showTexts } from "../dom.js";
import { post } from "../requests.js";
import { linesOf, placed } from "./paste.js";
import { State } from "./state.js";
import { TableView } from "./table.js";

const REFRESH_EVERY = 5000;
const { address, identity, readOnly } = byId("experiments").dataset;
const table = new TableView(byId("sheet"), readOnly !== undefined, { toggleSkip, settle });
const state = new State(address, identity, { draw, hasFocus: (id) => table.hasFocus(id) });
const { drafts } = state;
let isProposing = false;

function draw() {
  drawToolbar();
  if (!state.table) return;
  const { noun, columns, counts, budget_left, left_out, advice } = state.table;
  table.show(noun, columns, [...state.rows.keys()].map((id) => [id, shownOf(id)]));
  const parts = ["pending", "done", "failed", "stopped", "skipped"].filter((name) => counts[name]).map((name) => `${counts[name]} ${name}`);
  setText(byId("progress"), [...parts, ...(budget_left === null ? [] : [`${budget_left} left in the budget`])].join(", "));
  setText(byId("advice"), advice);
  setText(byId("older"), `Show more (${counted(left_out, "row")} not shown)`);
  byId("advice").hidden = !advice;
  byId("older").hidden = !left_out;
  byId("sheet").hidden = !state.rows.size;
  byId("empty").hidden = state.rows.size > 0;
  if (byId("propose")) drawProposing();
}

function shownOf(id) {
  return [state.rows.get(id), drafts.of(id), state.outcomes.get(id)];
}

// It stays at the top of the screen, so a refusal is seen wherever its row is.
function drawToolbar() {
  const unsaved = drafts.ids.length;
  setText(byId("saving"), state.saves ? "Saving…" : unsaved ? `${counted(unsaved, "row")} not saved` : "All saved");
  byId("saving").classList.toggle("unsaved", unsaved > 0);
  byId("discard").hidden = !unsaved || state.saves > 0;

  const [id, ...others] = refusedIds();
  const more = others.length ? ` ${counted(others.length, "more row")} could not be saved.` : "";
  const refusal = id === undefined ? "" : `${state.table.noun} ${id} is not saved. ${state.outcomes.get(id).problem}${more}`;
  const [box, text] = [byId("problem"), `${state.problem} ${refusal}`.trim()];
  box.hidden = !text;
  if (box.dataset.text !== text) {
    box.dataset.text = text;
    box.replaceChildren(text, " ", refusal && element("button", { className: "small", onclick: () => goTo(id) }, "Go to it"));
  }
  showTexts(byId("notes"), state.notes);
  document.documentElement.style.scrollPaddingTop = `${byId("toolbar").offsetHeight + 30}px`; // So it covers no focused cell.
}

function drawProposing() {
  const ending = state.table.is_used_up ? "Nothing is left to propose." : state.table.budget_left === 0 ? "The budget is spent." : "";
  setText(byId("ending").firstElementChild, ending);
  setText(byId("more"), isProposing ? "Choosing…" : state.rows.size ? "Propose more" : "Propose the first batch");
  byId("propose").hidden = false;
  byId("ending").hidden = !ending;
  byId("raise").hidden = state.table.is_used_up;
  for (const part of byId("propose").querySelectorAll("label, button")) part.hidden = Boolean(ending);
  byId("more").ariaDisabled = String(isProposing);
}

function refusedIds() {
  return [...state.rows.keys()].filter((id) => state.outcomes.get(id)?.problem);
}

function goTo(id) {
  const row = table.row(id).element;
  (row.querySelector("input.unsaved") ?? row.querySelector("input")).focus();
  row.scrollIntoView({ block: "center" });
}

async function save() {
  for (const id of refusedIds()) if (!drafts.of(id)) state.outcomes.delete(id);
  const isSaved = await state.save();
  // The focus is only moved from a button. In a cell, the person may be typing the next result.
  if (refusedIds().length && !table.cellOf(document.activeElement)) goTo(refusedIds()[0]);
  return isSaved;
}

function toggleSkip(id) {
  const row = state.rows.get(id);
  drafts.setSkipped(row, row.state !== "skipped");
  save();
}

function settle(id, keepsMine) {
  const { disputed } = state.outcomes.get(id);
  goTo(id);
  drafts.settle(state.rows.get(id), keepsMine ? [] : disputed);
  state.outcomes.delete(id);
  save();
}

// The next trials are chosen with every result on screen, so those are saved first.
async function propose(event) {
  event.preventDefault();
  if (isProposing) return;
  isProposing = true;
  try {
    if (!(await save())) throw new Error(`${state.problem} Nothing is proposed until all is saved.`);
    const contexts = [...document.querySelectorAll("[data-context]")].filter((input) => input.value.trim());
    const given = Object.fromEntries(contexts.map((input) => [input.dataset.context, input.value]));
    const { ids, notes } = await post(`${address}/propose`, { batch: byId("batch").valueAsNumber, given });
    state.notes.push(ids.length ? `Proposed ${counted(ids.length, "trial")}.` : "Nothing more can be proposed.", ...notes);
    await state.refresh({ reorders: !table.cellOf(document.activeElement) });
  } catch (error) {
    state.fail(error.message.trim());
  }
  isProposing = false;
  draw();
}

function onInput({ target }) {
  const { id, key } = table.cellOf(target);
  drafts.type(state.rows.get(id), key, target.value);
  if (!state.outcomes.get(id)?.disputed || !drafts.of(id)) state.outcomes.delete(id);
  table.row(id).show(...shownOf(id));
  drawToolbar();
}

function onKey(event) {
  const cell = table.cellOf(event.target);
  const step = { Enter: 1, ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!cell || !step || event.isComposing || (event.target.list && event.key !== "Enter")) return;
  event.preventDefault();
  const rows = [...state.rows.values()];
  const next = rows[rows.findIndex((row) => row.id === cell.id) + step];
  const input = next && table.input(next.id, cell.key);
  // Enter never moves into a filled cell, where the next number typed would replace a result.
  if (input && (event.key !== "Enter" || (next.state === "pending" && !input.value))) input.focus();
  if (event.target !== document.activeElement || event.key === "Enter") document.activeElement.select();
  if (event.key === "Enter") save();
}

function onPaste(event) {
  const [start, lines] = [table.cellOf(event.target), linesOf(event.clipboardData.getData("text/plain"))];
  if (!start || (lines.length === 1 && lines[0].length === 1)) return;
  event.preventDefault();
  try {
    const { cells, leftOut } = placed(lines, [...state.rows.values()], table.columns, start);
    const replacing = cells.filter(({ row, key, text }) => row.cells[key] && row.cells[key] !== text).length;
    for (const { row, key, text } of cells) drafts.type(row, key, text);
    state.fail("");
    state.notes = [`Pasted ${counted(cells.length, "cell")}. Check them, and save.`];
    if (replacing) state.notes.push(`${counted(replacing, "saved cell")} would be replaced.`);
    if (leftOut.length) state.notes.push(`Left out, as the table has no such column to type in: ${leftOut.join(", ")}.`);
  } catch (error) {
    state.fail(`Nothing was pasted. ${error.message}`);
  }
  draw();
}

function discard() {
  if (!confirm(`Discard what is typed in ${counted(drafts.ids.length, "row")}?`)) return;
  drafts.ids.forEach((id) => drafts.discard(id));
  state.outcomes.clear();
  state.notes = [];
  state.fail("");
  byId("save").focus();
  draw();
}

async function keepFresh() {
  if (!document.hidden) await state.refresh();
  setTimeout(keepFresh, REFRESH_EVERY);
}

Object.assign(byId("sheet"), { oninput: onInput, onkeydown: onKey, onpaste: onPaste });
document.addEventListener("visibilitychange", () => document.hidden || state.refresh());
byId("save").onclick = save;
byId("discard").onclick = discard;
byId("older").onclick = () => state.showMore();
byId("propose")?.addEventListener("submit", propose);
if (drafts.ids.length) state.notes.push("What you typed here earlier is not saved yet. It is marked in yellow.");
await state.refresh();
setTimeout(keepFresh, REFRESH_EVERY);
