// Draws the question that is being answered: its hints, its text box and its options.
import { FEW_CLASSES, NO_TAG, joinTags, nounFor } from "../options.js";
import { $, button, element, kbd, redraw, setText } from "./dom.js";
import { valueText } from "./words.js";

const ASKED = { class: "Choose the class for", tags: "Choose every tag that applies for", number: "Enter a number for" };
const GROUPS = { likeliest: "Likeliest", all: "All classes", new: "New" };

export function drawQuestion(page) {
  const { session } = page;
  const draft = session.screen?.draft;
  // On a phone the row takes the room that the question leaves. It is pinned while typing or ticking changes the question.
  if ((draft?.text || draft?.hasNewTicks) && !$("question").hidden) $("row").style.flex ||= `0 0 ${$("row").offsetHeight}px`;
  else $("row").style.flex = "";
  // Between two rows the question keeps its place, lest a click meant for a class land on an earlier answer.
  $("question").style.visibility = draft ? "" : "hidden";
  $("question").hidden = !draft && ($("question").hidden || Boolean(session.queue.ending));
  if (!draft) return;
  const { question } = draft;
  const sought = question.sought ? ` You are looking for “${question.sought}”.` : "";
  setText($("asked"), `${ASKED[question.kind]} “${question.name}”.${sought}`);
  drawSteps(page, draft);
  drawHints(page, draft);
  drawBox(draft);
  drawOptions(page, draft);
  drawButtons(session, draft);
}

function drawSteps({ session: { questions }, act }, { step, steps, answers }) {
  const stepButton = (question, place) => {
    const given = question.name in answers ? valueText(answers[question.name], question) : steps.includes(place) ? "skipped" : "…";
    const go = () => act((draft) => draft.goTo(place), { needsGlance: false });
    return button(`${question.name}: ${given}`, go, { ariaCurrent: place === step ? "step" : null });
  };
  $("steps").hidden = questions.length < 2;
  redraw($("steps"), [step, steps, answers], () => questions.map(stepButton));
}

// The space for hints is kept on rows that have none, so that the classes stay where they are.
function drawHints({ session, act }, { hints: { suggestion, guess }, question, offer }) {
  const hint = (text, value, hasKey) =>
    element("button", { type: "button", onclick: () => act((draft) => draft.give(value)) }, `${text} `, hasKey && kbd("Enter"));
  const short = (value) => Number(value.toPrecision(4));
  const detail = guess?.interval?.map(short).join(" to ") ?? (guess?.confidence ? `${Math.round(100 * guess.confidence)}%` : "");
  const guessed = guess && `The model's guess: ${valueText(guess.prediction, question)}${detail && ` (${detail})`}`;
  redraw($("guess"), [suggestion, guess, offer, question.name], () => [
    suggestion && hint(`Suggested: ${valueText(suggestion, question)}`, suggestion, offer !== null),
    guess && hint(guessed, guess.prediction, offer !== null && !suggestion),
  ]);
  $("guess").classList.toggle("kept", session.showsGuesses || session.queue.has_suggestions);
}

function drawBox({ question, text, remark }) {
  const [box, isNumber, noun] = [$("answer"), question.kind === "number", nounFor(question)];
  if (box.value !== text) box.value = text;
  box.inputMode = isNumber ? "decimal" : "text";
  box.ariaLabel = isNumber ? question.name : `Find a ${noun} for ${question.name}`;
  box.placeholder = isNumber ? "Type a number" : `Type to find a ${noun}${question.is_closed ? "" : ", or to add one"}`;
  box.parentElement.classList.toggle("spare", question.is_closed && question.classes.length <= FEW_CLASSES && !text);
  $("sign").hidden = !isNumber; // A phone's number pad may have no minus.
  setText($("remark"), remark);
}

function drawOptions({ act }, draft) {
  const { options, highlighted, ticks, question, answers, hints } = draft;
  const isTags = question.kind === "tags";
  const hasGroups = options[0]?.group === "likeliest";
  for (const [group, title] of Object.entries(GROUPS)) {
    const [parent, members] = [$(`choices-${group}`), options.filter((option) => option.group === group)];
    const heading = hasGroups && element("p", { className: "caption", ariaHidden: "true" }, title);
    const choice = (option, place) => optionButton(option, `option-${group}-${place}`, isTags, act);
    if (redraw(parent, [members, hasGroups, isTags], () => [heading, ...members.map(choice)])) $("choices").scrollTo(0, 0);
    parent.hidden = !members.length;
    parent.querySelectorAll("button").forEach((made, place) => {
      const { id, value } = members[place];
      const isChosen = isTags ? ticks.includes(value) : (answers[question.name] ?? hints.kept) === value;
      made.classList.toggle("pointed", id === highlighted?.id);
      if (made.ariaSelected !== String(isChosen)) made.ariaSelected = String(isChosen);
    });
  }
  const pointed = $("choices").querySelector(".pointed");
  if (pointed && $("answer").getAttribute("aria-activedescendant") !== pointed.id) pointed.scrollIntoView({ block: "nearest" });
  $("answer").setAttribute("aria-activedescendant", pointed?.id ?? "");
  $("answer").ariaExpanded = String(options.length > 0);
  $("choices").hidden = !options.length;
  $("choices").ariaMultiSelectable = String(isTags);
  $("choices").classList.toggle("described", options.some(({ description }) => description));
}

function optionButton(option, id, isTags, act) {
  const { name, key, description, group } = option;
  const title = group === "new" ? `Add the new ${isTags ? "tag" : "class"} “${name}”` : isTags && name === NO_TAG ? "No tags" : name;
  return element(
    "button",
    { id, type: "button", tabIndex: -1, role: "option", ariaKeyShortcuts: key, onclick: () => act((draft) => draft.choose(option)) },
    key && key !== name && kbd(key),
    element("span", { className: "name", dir: "auto" }, title),
    description && element("span", { className: "caption", dir: "auto" }, description),
  );
}

function drawButtons({ questions, screen }, { question, ticks, answers, offer, text, highlighted, hasAnswered }) {
  const isLast = questions.every(({ name }) => name === question.name || name in answers);
  const tags = question.kind === "tags" ? `: ${valueText(joinTags(ticks), question)}` : "";
  const hasKey = offer === null && !(tags && text);
  $("save").hidden = question.kind === "class";
  redraw($("save"), [isLast, tags, hasKey], () => [`${isLast ? "Save" : "Next"}${tags} `, hasKey && kbd("Enter")]);
  $("save-part").hidden = !hasAnswered || Boolean(text || ticks.length);
  $("add-typed").hidden = !question.is_closed || !text.trim() || Boolean(highlighted);
  setText($("add-typed"), `Add a ${nounFor(question)} “${text.trim()}”…`);
  const hasNote = Boolean(screen.note || screen.wantsNote);
  [$("note").hidden, $("add-note").hidden] = [!hasNote, hasNote];
  if ($("note").value !== screen.note) $("note").value = screen.note;
}
