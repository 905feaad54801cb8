// Says what each key does. On the row, a digit is an answer; in the text box, it is text.
import { $ } from "./views/dom.js";

const SHORTCUTS = { KeyN: "#add-note", KeyZ: "#item figure button" };
const COMPOSING = 229; // Safari marks the Enter that ends a composition only by this.
const CONTROLS = "a, button, summary, [type=checkbox]";

// Returns whether the key was used, and "typed" if it went into the text box.
export function onKey(event, session, intent) {
  const { key, target } = event;
  const isInBox = target === $("answer");
  const isElsewhere = target.closest("dialog, #note, #who") || (["Enter", " "].includes(key) && target.matches(CONTROLS));
  if (event.isComposing || event.keyCode === COMPOSING || isElsewhere) return false;
  if (event.altKey && !event.ctrlKey && SHORTCUTS[event.code]) {
    document.querySelector(SHORTCUTS[event.code])?.click();
    return true;
  }
  if (event.metaKey || ((event.ctrlKey || event.altKey) && !event.getModifierState("AltGraph"))) return false;

  const draft = session.screen?.draft;
  const isCharacter = [...key].length === 1;
  if ((isCharacter || key === "Enter") && intent.isStray(key)) return true;
  if (isInBox && isCharacter) intent.forgetDigit();
  if (key === "ArrowLeft" || key === "ArrowRight") {
    if (event.shiftKey || (isInBox && draft.text)) return false;
    if (!event.repeat && key === "ArrowLeft") intent.leave(() => session.undo());
    else if (!event.repeat) intent.skip();
  } else if (key === "Enter") {
    if (!event.repeat) intent.enter();
  } else if (isCharacter && !isInBox && (key !== " " || intent.isAfterDigit())) {
    if (!event.repeat && intent.press(key)) return "typed";
  } else if (!draft) {
    return false;
  } else if (key === "Escape") {
    if (session.screen.isChange && !draft.text) intent.leave(() => session.skip());
    draft.type("");
  } else if (isInBox && (key === "ArrowDown" || key === "ArrowUp")) {
    draft.point(key === "ArrowDown" ? 1 : -1);
  } else if (isInBox && (key === "PageDown" || key === "PageUp")) {
    $("item").scrollBy(0, (key === "PageDown" ? 0.9 : -0.9) * $("item").clientHeight);
  } else {
    if (key === "Dead" || key === "Process") $("answer").focus(); // An accent or an input method needs a text box.
    return false;
  }
  return true;
}
