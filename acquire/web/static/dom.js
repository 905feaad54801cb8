// Builds parts of a page. Text is only ever set as text, so a user's markup stays text.

export const byId = (id) => document.getElementById(id);

// A name with a hyphen, `list` or `role` is an attribute. Any other is a property.
// A child that is null, false or "" is left out.
export function element(tag, settings = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(settings)) {
    if (/-|^list$|^role$/.test(name)) made.setAttribute(name, value);
    else made[name] = value;
  }
  made.append(...children.filter(Boolean));
  return made;
}

// A screen reader repeats a live region whenever it is written to, so the same text is not set twice.
export function setText(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

// Fills a box with one paragraph for each text, and hides it if there are none.
export function showTexts(box, texts) {
  box.hidden = !texts.length;
  if (box.textContent !== texts.join("")) box.replaceChildren(...texts.map((text) => element("p", {}, text)));
}

export function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}
