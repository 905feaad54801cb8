// Draws where things stand: the progress, the last answers, whether they are saved, and what was not.
import { nounFor } from "../options.js";
import { $, button, counted, element, kbd, redraw, setText } from "./dom.js";
import { answerText, preview } from "./words.js";

const MOST_RECENT = 6;

export function drawStanding(page) {
  const { session } = page;
  drawSaving(session);
  drawNotices(page);
  if (!session.queue) return;
  drawProgress(session);
  drawRecent(page);
}

function drawProgress({ queue, review, screen, isScreenStale }) {
  const { done, budget, mine, person, goal, instructions, conflicts, held, questions, skipped } = queue;
  const progress = `${done.toLocaleString("en")}${budget ? ` of ${budget.toLocaleString("en")}` : ""} done, ${mine} by ${person}`;
  const checking = queue.is_choosing ? "Looking for doubtful answers…" : `${counted(held, "answer")} to check`;
  setText($("progress"), review ? checking : progress);
  setText($("goal"), goal ?? "");
  $("goal").hidden = !goal;
  setText($("instructions-text"), instructions ?? "");
  $("instructions").hidden = !instructions;
  setText($("edit-instructions"), instructions ? "Edit the instructions" : "Write instructions");
  setText($("mode"), review ? "Label new rows" : `Check doubtful answers${conflicts ? ` (${counted(conflicts, "conflict")})` : ""}`);
  const lists = questions.filter(({ is_closed }) => is_closed);
  setText($("add-class"), `Add a ${nounFor(...lists)}`);
  $("add-class").hidden = !lists.length;
  $("rename").hidden = !questions.some(({ classes }) => classes.length);
  setText($("unskip"), `Bring back your ${counted(skipped.rows, "skipped row")}`);
  $("unskip").hidden = !skipped.rows || Boolean(review);
  const leaving = screen?.isChange ? "Keep it" : screen?.isCase ? "Leave it" : isScreenStale ? "Next row" : "Skip";
  const skipping = screen?.draft.hasAnswered ? "Skip question" : leaving;
  redraw($("skip"), skipping, () => [`${skipping} `, kbd("→")]);
  $("skip").hidden = !screen;
}

function drawRecent({ session, open }) {
  const { questions, recent, screen } = session;
  const rows = recent.slice(0, MOST_RECENT).map((row) => ({
    id: row.id,
    shown: preview(row),
    said: row.is_skipped ? "skipped" : answerText(row.answer, questions),
    aside: asideOn(row, questions),
    isUnsaved: Boolean(row.isUnsaved),
  }));
  const entry = (id) => {
    const made = button(element("span", { className: "shown", dir: "auto" }), () => open(id), { value: id });
    made.append(element("b", { dir: "auto" }), element("span", { className: "caption" }));
    return element("li", {}, made);
  };
  // Only what has changed is replaced, so that news from the server takes no button from under a key or a click.
  const list = $("recent-list");
  for (const item of [...list.children]) if (!rows.some(({ id }) => id === item.firstChild.value)) item.remove();
  rows.forEach(({ id, shown, said, aside, isUnsaved }, place) => {
    if (list.children[place]?.firstChild.value !== id) {
      const item = [...list.children].find(({ firstChild }) => firstChild.value === id) ?? entry(id);
      list.insertBefore(item, list.children[place]);
    }
    const made = list.children[place].firstChild;
    made.dataset.state = isUnsaved ? "unsaved" : "saved";
    [shown, said, aside].forEach((text, part) => setText(made.children[part], text));
  });
  $("recent").hidden = !rows.length;
  redraw($("last"), [rows[0]?.shown, rows[0]?.said], () =>
    rows.length ? [element("b", { dir: "auto" }, rows[0].said), ` for ${rows[0].shown}`] : [],
  );
  $("undo").disabled = !rows.length && !screen?.draft.isBegun;
}

function asideOn({ isUnsaved, is_opinion, replaced_by, note }, questions) {
  const changed = replaced_by && `${replaced_by.by ?? "someone"} changed it to ${answerText(replaced_by.answer, questions)}`;
  return [isUnsaved && "not saved yet", is_opinion && "a second opinion", changed, note && `note: ${note}`].filter(Boolean).join("; ");
}

function drawSaving({ trouble, outbox, queue, notices, screen }) {
  const unsent = outbox.moves.length;
  const kept = unsent ? `; ${unsent} kept in this browser` : "";
  const refused = notices.filter(({ move }) => move.action !== "undo").length;
  const settled = screen?.draft.isBegun ? "Not finished" : queue ? "All saved" : "";
  const calm = unsent ? "Saving…" : refused ? `${refused} not saved` : settled;
  const cause = { 0: "No connection", 401: "Not signed in", 404: "No such campaign" }[trouble?.status] ?? "The server cannot save";
  setText($("saving"), trouble ? cause + kept : calm);
  $("saving").classList.toggle("bad", Boolean(trouble || refused));
}

function drawNotices({ session, open, dismiss }) {
  const { notices, trouble, questions, screen } = session;
  const hasRow = (id) => id !== screen?.id && Boolean(session.row(id).cells);
  const notice = (shown) => {
    const { action, id, answer, note } = shown.move;
    const what = { skip: "The skip of", undo: "The undo of", note: `The note “${note}” on` }[action];
    const lost = `${what ?? `“${answerText(answer, questions)}” for`} id ${id} was not stored. ${shown.reason}`;
    const controls = [hasRow(id) && button("Show the row", () => open(id)), button("Dismiss", () => dismiss(shown))];
    return element("div", { className: "problem" }, element("span", {}, lost), ...controls);
  };
  const state = [notices, notices.map(({ move }) => hasRow(move.id)), trouble];
  redraw($("problem"), state, () => [troubleNotice(trouble), ...notices.map(notice)]);
  $("problem").hidden = !$("problem").children.length;
}

function troubleNotice(trouble) {
  if (!trouble?.status) return null;
  const texts = {
    401: "The server needs its token again. Your answers are kept in this browser until then.",
    404: "This campaign has been deleted, or is no longer served.",
  };
  const text = texts[trouble.status] ?? `${trouble.error ?? "The server does not answer."} The page keeps trying.`;
  const control = trouble.status === 401 && button("Enter the token", () => location.reload());
  return element("div", { className: "problem" }, element("span", {}, text), control);
}
