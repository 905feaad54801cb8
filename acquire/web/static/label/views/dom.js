// Small helpers for drawing. Users' text only ever becomes text nodes.

export const $ = (id) => document.getElementById(id);

// A child that is null, false or '' is left out.
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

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

// A screen reader would read a live region again each time that it is set.
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}
