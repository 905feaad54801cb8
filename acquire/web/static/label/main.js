// Starts the labelling page. Every event changes the session, and then the whole page is drawn from the session.
import { Intent } from "./intent.js";
import { onKey } from "./keyboard.js";
import { Link } from "./link.js";
import { joinTags } from "./options.js";
import { Session } from "./session.js";
import { dialogsFor } from "./views/dialogs.js";
import { $, setText } from "./views/dom.js";
import { drawQuestion } from "./views/question.js";
import { drawRow } from "./views/row.js";
import { drawStanding } from "./views/standing.js";

const query = new URLSearchParams(location.search);
const by = (query.get("by") ?? localStorage.getItem("acquire by") ?? "").trim();
const { store } = $("page").dataset;
const session = new Session(store, by, query.has("review") ? String(Date.now()) : null);
const link = new Link(session);
const intent = new Intent(session, () => link.hurry());

// What the views may do. Each act is followed by drawing, and by sending any move that it made.
const acting = (act) => (...given) => {
  act(...given);
  drawAndSend();
};
const page = {
  session,
  draw,
  address: (more) => `?${new URLSearchParams({ by, ...more })}`,
  dialogs: dialogsFor(session, () => link.hurry()),
  act: acting((change, options) => session.screen && intent.act(change, options)),
  open: acting((id) => intent.leave(() => session.open(id))),
  dismiss: acting((notice) => session.dismiss(notice)),
  retry: () => {
    if (session.failure) session.failure.at = -Infinity;
    link.hurry();
  },
};

let placeInView = "";

function drawAndSend() {
  session.keepDraft();
  draw();
  if (session.nextMove()) link.hurry();
}

function draw() {
  if (session.trouble?.status === 400 && !session.queue) return askForName(session.trouble.error);
  if (drawRow(page)) intent.markShown();
  drawQuestion(page);
  drawStanding(page);
  const place = JSON.stringify([session.screen?.id, session.screen?.draft.step]);
  if (place !== placeInView || document.activeElement === document.body) focusHome();
  // An earlier number is typed over, not added to.
  if (place !== placeInView && session.screen?.draft.question.kind === "number") $("answer").select();
  placeInView = place;
}

// The focus rests on the row, where digits answer and arrows scroll, unless there is something to type.
function focusHome() {
  if (document.querySelector("dialog[open]")) return;
  const draft = session.screen?.draft;
  const isTyping = draft && (draft.question.kind === "number" || draft.text);
  $(isTyping ? "answer" : "item").focus({ preventScroll: true });
}

function askForName(problem) {
  if (!$("who").hidden) return;
  [$("who").hidden, $("desk").hidden, $("who-problem").hidden] = [false, true, !problem];
  setText($("who-problem"), problem ?? "");
  $("name").focus();
}

function handleKey(event) {
  const draft = session.screen?.draft;
  const [text, remark] = [draft?.text, draft?.remark];
  const used = $("desk").hidden ? false : onKey(event, session, intent);
  if (!used) return;
  event.preventDefault();
  drawAndSend();
  const now = session.screen?.draft;
  if (used === "typed") $("answer").focus();
  else if (event.key === "Escape" || (text && !now?.text)) focusHome();
  // What is typed next replaces a text that Enter could not take, and is not joined to it.
  else if (event.key === "Enter" && now?.text && (now.remark || remark)) $("answer").select();
}

function listen() {
  document.addEventListener("keydown", handleKey);
  document.addEventListener("click", dropEcho, { capture: true });
  for (const kind of ["keydown", "pointerdown", "wheel"]) addEventListener(kind, noteActivity, { capture: true, passive: true });
  addEventListener("pagehide", () => session.saveNote());
  document.addEventListener("visibilitychange", () => document.hidden || link.hurry());
  for (const dialog of document.querySelectorAll("dialog")) dialog.onclose = focusHome;
  // A click on an answer leaves the focus where it is, so that Enter does not press the same button again.
  for (const id of ["choices", "guess", "sign", "save", "undo", "skip"]) $(id).onmousedown = keepFocus;

  $("answer").oninput = acting(() => session.screen?.draft.type($("answer").value));
  $("sign").onclick = acting(() => session.screen.draft.type($("answer").value.replace(/^-?/, (sign) => (sign ? "" : "-"))));
  $("save").onclick = acting(save);
  $("save-part").onclick = () => page.act((draft) => (draft.isComplete = true));
  $("undo").onclick = acting(() => intent.leave(() => session.undo()));
  $("skip").onclick = acting(() => intent.skip());
  $("add-class").onclick = $("add-typed").onclick = page.dialogs.addClass;
  $("rename").onclick = page.dialogs.rename;
  $("unskip").onclick = page.dialogs.unskip;
  $("edit-instructions").onclick = page.dialogs.instructions;
  $("mode").href = page.address(session.review ? {} : { review: "" });
  $("guesses").checked = session.showsGuesses = localStorage.getItem(`acquire guesses ${store}`) === "true";
  $("guesses").onchange = () => {
    localStorage.setItem(`acquire guesses ${store}`, (session.showsGuesses = $("guesses").checked));
    focusHome();
    link.hurry();
  };
  listenToNotes();
}

function listenToNotes() {
  $("add-note").onclick = () => {
    if (session.screen) session.screen.wantsNote = true;
    draw();
    $("note").focus();
  };
  $("note").oninput = () => (session.screen.note = $("note").value);
  $("note").onchange = acting(() => session.saveNote());
  $("note").onkeydown = ({ key, isComposing }) => {
    if (!isComposing && ["Enter", "Escape"].includes(key)) focusHome();
  };
}

function save() {
  const { question, text } = session.screen.draft;
  if (question.kind === "tags" && !text.trim()) intent.act((draft) => draft.give(joinTags(draft.ticks)));
  else intent.act((draft) => draft.enter({ takesOffer: false }), { needsGlance: !text.trim() });
}

function dropEcho(event) {
  if (!intent.isEcho(event)) return;
  event.stopPropagation();
  event.preventDefault();
}

function keepFocus(event) {
  if (event.target.closest("button")) event.preventDefault();
}

function noteActivity() {
  const wasIdle = !session.visit().is_active;
  session.lastActive = performance.now();
  if (wasIdle) link.hurry();
}

if (by) {
  $("desk").hidden = false;
  listen();
  draw();
  link.run(() => {
    if (session.queue) localStorage.setItem("acquire by", by);
    draw();
  });
} else askForName();
