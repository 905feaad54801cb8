// Small helpers for drawing: those that every page has, and this page's own.
import { element } from "../../dom.js";

export { byId as $, counted, element, setText } from "../../dom.js";

export const button = (text, onclick, properties = {}) => element("button", { type: "button", onclick, ...properties }, text);
export const kbd = (key) => element("kbd", { ariaHidden: "true" }, key);

const drawn = new WeakMap();

// Fills a parent only if `state` has changed: a button that is replaced loses its focus, or a click that has begun.
export function redraw(parent, state, children) {
  const signature = JSON.stringify(state);
  if (drawn.get(parent) === signature) return false;
  drawn.set(parent, signature);
  parent.replaceChildren(...children().filter(Boolean));
  return true;
}
