// Draws the row on screen, or says why there is none.
import { request } from "../link.js";
import { $, button, counted, element, redraw } from "./dom.js";
import { endingOf } from "./ending.js";
import { picturesOf, keepPictures } from "./pictures.js";
import { answerText } from "./words.js";

const LOADED_AHEAD = 3;

// Returns whether a row is there to be judged, with all of its pictures.
export function drawRow(page) {
  const { session } = page;
  const row = session.screen && session.row(session.screen.id);
  const near = [row, ...session.waiting.slice(0, LOADED_AHEAD + 1)].filter(Boolean);
  keepPictures(near, page.draw);
  const ending = row ? null : endingOf(page);
  $("item").dataset.id = row?.id ?? "";
  $("item").ariaLabel = row ? `Row ${row.id}` : ending.title;
  if (redraw($("item"), row ? row.id : ending, () => (row ? contentOf(row) : ending.content()))) $("item").scrollTo(0, 0);
  const context = row ? contextOf(session, row) : [];
  redraw($("context"), context, () => context.map((line) => element("p", {}, line)));
  $("context").hidden = !context.length;
  return Boolean(row) && picturesOf(row).every(({ isShown }) => isShown);
}

function contentOf(row) {
  const texts = row.cells.filter(([, kind]) => kind === "text");
  const others = row.cells.filter(([, kind]) => kind !== "text" && kind !== "image");
  const text = ([name, , cell]) => [
    texts.length > 1 && element("h3", { className: "caption" }, name),
    element("p", { className: "text", dir: "auto" }, cell || "(empty)"),
  ];
  const cell = ([name, , value]) => element("div", {}, element("dt", {}, name), element("dd", { dir: "auto" }, value));
  return [
    element("p", { className: "caption" }, `id ${row.id}`),
    ...picturesOf(row).map(({ figure }) => figure),
    ...texts.flatMap(text),
    others.length > 0 && element("dl", {}, ...others.map(cell)),
    cutMark(row),
  ];
}

function cutMark(row) {
  const parts = [[row.cut.characters, "more character"], [row.cut.columns, "more column"]].filter(([count]) => count);
  const showAll = async ({ target }) => {
    const { status, body } = await request(`cells?${new URLSearchParams({ row: row.id })}`);
    if (status !== 200) target.textContent = "That failed. Try again";
    else if (target.isConnected) {
      const top = $("item").scrollTop;
      $("item").replaceChildren(...contentOf({ ...row, ...body }).filter(Boolean));
      $("item").scrollTop = top;
      $("item").focus();
    }
  };
  const missing = parts.map(([count, noun]) => counted(count, noun)).join(" and ");
  return missing && element("p", { className: "cut" }, `This row has ${missing}. `, button("Show all of it", showAll));
}

// Says what is special about this row: that it is being changed, checked, or is no longer this person's.
function contextOf(session, row) {
  const { questions, screen } = session;
  const said = row.is_skipped ? "skipped this row" : row.answer && `answered “${answerText(row.answer, questions)}”`;
  if (screen.isChange) return said ? [`You ${said}. That stands unless you choose again.`] : [];
  if (session.isScreenStale) {
    const why = screen.isCase ? "This row has been checked" : said ? `You have ${said} elsewhere` : "This row has gone to someone else";
    return [`${why} meanwhile. Go on to the next.`];
  }
  if (!row.case) return [];
  const { answer, by, others, prediction, added } = row.case;
  const quoted = (values) => `“${answerText(values, questions)}”`;
  const doubts = Object.entries(others).map(([person, theirs]) => `${person} answered ${quoted(theirs)}.`);
  if (prediction) doubts.push(`A model fitted on the other answers says ${quoted(prediction)}.`);
  const doubt = doubts.join(" ") || "It is worth a second look.";
  const notes = Object.entries(added).map(([column, text]) => `${column}: ${text}`);
  return [`The answer is ${quoted(answer)}${by ? `, by ${by}` : ""}. ${doubt} What you choose will stand.`, ...notes];
}
