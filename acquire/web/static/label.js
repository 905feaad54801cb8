// The labelling page. A move shows the next row at once, and goes to the server behind it.
import { Choices } from "./choices.js";
import { Outbox, post } from "./outbox.js";

const $ = (id) => document.getElementById(id);
const by = (new URLSearchParams(location.search).get("by") ?? localStorage.getItem("acquire by") ?? "").trim();
const choices = new Choices();
const seen = new Map();
const outbox = new Outbox(`acquire ${$("page").dataset.store} ${by}`, send);
let [queue, front, current, offers, highlighted, refusal] = [null, [], undefined, [], -1, ""];

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

async function send(move) {
  const { mark, ...sent } = move ?? {};
  let response, reply;
  try {
    response = await post("queue", { by, guesses: $("guesses").checked, move: move && sent });
    reply = await response.json();
  } catch {
    response = null;
  }
  const isRefused = [400, 413, 422].includes(response?.status);
  outbox.isOffline = !response?.ok && !isRefused;
  if (!outbox.isOffline) outbox.remove(move);
  if (response?.ok) {
    queue = reply;
    choices.learn(queue.classes ?? []);
    choices.isClosed = queue.is_closed;
    for (const item of queue.items) seen.set(item.id, item);
  } else if (isRefused) {
    refusal = reply.error;
    if (move) front.unshift(move.id);
  }
  show();
  return !outbox.isOffline;
}

// The rows to do, and those that can be taken back, once the unsent moves are counted in.
function standing() {
  let waiting = queue?.items.map((item) => item.id) ?? [];
  let undoable = queue?.undoable ?? [];
  for (const { action, id } of outbox.moves) {
    [waiting, undoable] = [waiting, undoable].map((ids) => ids.filter((other) => other !== id));
    (action === "undo" ? waiting : undoable).unshift(id);
  }
  // The row in view stays in view, whatever the server's order.
  return { waiting: [...new Set([...front, current, ...waiting])].filter((id) => waiting.includes(id)), undoable };
}

function show() {
  const { waiting, undoable } = standing();
  const [id, unsent] = [waiting[0], outbox.moves.length];
  const item = seen.get(id);
  if ($("item").dataset.id !== (item?.id ?? "") || !item) showItem(item);
  current = id;
  for (const next of waiting.slice(1, 4)) seen.get(next) && views(seen.get(next)); // Loads their pictures ahead.
  $("guess").textContent = $("guesses").checked && item?.guess ? guessText(item.guess) : "";
  $("saving").textContent = outbox.isOffline ? `No connection; ${unsent} kept in this browser` : unsent ? "Saving…" : "All saved";
  $("problem").textContent = refusal || queue?.problem || "";
  $("problem").hidden = !$("problem").textContent;
  [$("undo").disabled, $("skip").disabled] = [!undoable.length, !item];
  if (queue) $("progress").textContent = `${queue.done}${queue.budget ? ` of ${queue.budget}` : ""} done, ${queue.mine} by ${by}`;
  showChoices();
}

function views(item) {
  const ofKind = (test) => item.cells.filter(([, kind]) => test(kind));
  const picture = ([column]) =>
    element("img", {
      src: `picture?${new URLSearchParams({ row: item.id, column })}`,
      alt: `${column} of row ${item.id}`,
      onload: ({ target }) => target.classList.toggle("tiny", target.naturalWidth < 100),
    });
  const cell = ([name, , text]) => element("div", {}, element("dt", {}, name), element("dd", {}, text));
  item.views ??= [
    ...ofKind((kind) => kind === "image").map(picture),
    ...ofKind((kind) => kind === "text").map(([, , text]) => element("p", { className: "text", dir: "auto" }, text)),
    element("dl", {}, ...ofKind((kind) => kind !== "image" && kind !== "text").map(cell)),
  ];
  return item.views;
}

function showItem(item) {
  const isOver = queue && !queue.is_choosing && !outbox.moves.length;
  const message = isOver ? "Nothing is left for you to label." : "Choosing the next rows…";
  $("item").dataset.id = item?.id ?? "";
  $("item").replaceChildren(element("p", { className: "caption" }, item ? `id ${item.id}` : message), ...(item ? views(item) : []));
}

function guessText({ prediction, confidence, interval }) {
  const short = (value) => Number(value.toPrecision(4));
  const detail = interval ? `${short(interval[0])} to ${short(interval[1])}` : `${Math.round(100 * confidence)}%`;
  return `The model's guess: ${interval ? short(prediction) : prediction} (${detail})`;
}

function showChoices() {
  const isValue = queue?.classes === null;
  offers = isValue ? [] : choices.matching($("answer").value);
  const hint = isValue ? "a number" : choices.isClosed ? "a class" : "a class, or a new one";
  $("answer").placeholder = offers[0]?.key ? "Press a number, or type a class" : `Type ${hint}, then Enter`;
  const drawn = JSON.stringify([offers, highlighted]);
  if ($("choices").dataset.drawn === drawn) return; // A button that is replaced mid-click loses the click.
  $("choices").dataset.drawn = drawn;
  const button = ({ name, key, isNew }, place) =>
    element(
      "button",
      { type: "button", tabIndex: -1, role: "option", ariaSelected: place === highlighted, onclick: () => act("tell", name) },
      ...(key && key !== name ? [element("kbd", {}, key)] : []),
      isNew ? `New class: ${name}` : name,
    );
  $("choices").replaceChildren(...offers.map(button));
}

function act(action, answer) {
  const id = action === "undo" ? standing().undoable[0] : $("item").dataset.id;
  if (!id) return;
  front = action === "undo" ? [id, ...front] : front.filter((other) => other !== id);
  if (action === "tell" && queue.classes && !choices.isClosed) choices.learn([answer]);
  [$("answer").value, highlighted, refusal] = ["", -1, ""];
  outbox.add({ action, id, answer });
  show();
  if (matchMedia("(hover: hover)").matches) $("answer").focus();
}

function onKey(event) {
  const typed = $("answer").value;
  const keyed = !typed && offers.find((offer) => offer.key === event.key);
  if (event.isComposing || event.altKey || event.ctrlKey || event.metaKey) return;
  if (event.key === "ArrowDown" || event.key === "ArrowUp") {
    highlighted = Math.min(Math.max(highlighted + (event.key === "ArrowDown" ? 1 : -1), 0), offers.length - 1);
    showChoices();
  } else if (event.key === "Enter" && event.target === $("answer")) {
    const answer = queue?.classes ? offers[highlighted]?.name : typed.trim();
    if (answer && !event.repeat) act("tell", answer);
  } else if (keyed || (!typed && ["ArrowLeft", "ArrowRight"].includes(event.key))) {
    if (!event.repeat) act(keyed ? "tell" : event.key === "ArrowLeft" ? "undo" : "skip", keyed ? keyed.name : undefined);
  } else {
    if (event.key.length === 1 && event.key !== " ") $("answer").focus();
    return;
  }
  event.preventDefault();
}

function poll() {
  outbox.flush();
  setTimeout(poll, !queue || outbox.isOffline || (queue.is_choosing && standing().waiting.length < 3) ? 300 : 3000);
}

$(by ? "desk" : "who").hidden = false;
$(by ? "answer" : "name").focus();
if (by) {
  localStorage.setItem("acquire by", by);
  document.addEventListener("keydown", onKey);
  $("answer").oninput = () => {
    highlighted = $("answer").value.trim() ? 0 : -1;
    showChoices();
  };
  [$("undo").onclick, $("skip").onclick, $("guesses").onchange] = [() => act("undo"), () => act("skip"), () => outbox.flush()];
  show();
  poll();
}
