// Asks before each change to the campaign itself: its classes, the instructions, the budget, the goal and the rows.
import { request } from "../link.js";
import { fold, nounFor } from "../options.js";
import { $, counted, element, setText } from "./dom.js";

// `onChange` is called after each request for a change.
export function dialogsFor(session, onChange) {
  const field = (text, control) => element("label", {}, text, control);

  // `send` gives the address and the body from what has been filled in. `onDone` is called if the server agrees.
  function ask({ title, text, fields = [], confirm, send, onDone }) {
    const note = element("p", { id: "dialog-note", role: "status" }, text);
    const failure = element("p", { className: "problem", role: "alert", hidden: true });
    setText($("dialog-title"), title);
    setText($("dialog-confirm"), confirm);
    $("dialog-fields").replaceChildren(...fields, note, failure);
    $("dialog-form").onsubmit = async (event) => {
      event.preventDefault();
      $("dialog-confirm").disabled = true;
      const { status, body } = await request(...send());
      $("dialog-confirm").disabled = false;
      [failure.textContent, failure.hidden] = [body.error ?? "The server cannot be reached. Try again.", status === 200];
      if (status === 200) {
        onDone?.();
        $("dialog").close();
      }
      onChange();
    };
    $("dialog").showModal();
  }

  // It starts from the question on screen, and from what has been typed there.
  function addClass() {
    const [lists, draft] = [session.queue.questions.filter(({ is_closed }) => is_closed), session.screen?.draft];
    const typed = draft?.question.is_closed ? draft.text.trim() : "";
    const option = ({ name }) => element("option", { value: name, selected: name === draft?.question.name }, name);
    const which = element("select", {}, ...lists.map(option));
    const name = element("input", { required: true, autocomplete: "off", autocapitalize: "off", value: typed });
    const description = element("input", { maxLength: 2000, autocomplete: "off" });
    const fields = [field("Name", name), field("Description (optional)", description)];
    if (session.queue.questions.length > 1) fields.unshift(field("Question", which));
    const text = "Everyone who labels can then choose it. The other classes keep their keys, and no answer changes.";
    const send = () => ["label/add", { target: which.value, name: name.value, description: description.value }];
    const onDone = () => typed && draft.type(which.value === draft.question.name ? name.value : "");
    ask({ title: `Add a ${nounFor(...lists)}`, text, fields, confirm: "Add", send, onDone });
  }

  function rename() {
    const { questions } = session.queue;
    const classes = questions.flatMap(({ name: target, classes }) => classes.map(({ name }) => ({ target, old: name })));
    const title = ({ target, old }) => (questions.length > 1 ? `${target}: ${old}` : old);
    const which = element("select", {}, ...classes.map((entry) => element("option", {}, title(entry))));
    const name = element("input", { required: true, autocomplete: "off" });
    const text = "Every answer of this class takes the new name, whoever gave it. Its key stays the same.";
    name.oninput = which.onchange = () => {
      const chosen = classes[which.selectedIndex];
      const other = classes.find((c) => c !== chosen && c.target === chosen.target && fold(c.old) === fold(name.value));
      setText($("dialog-note"), other ? `“${other.old}” exists, so the two classes become one. That cannot be undone.` : text);
      setText($("dialog-confirm"), other ? "Merge" : "Rename");
    };
    const send = () => ["label/rename", { ...classes[which.selectedIndex], new: name.value }];
    ask({ title: "Rename a class", text, fields: [field("Class", which), field("New name", name)], confirm: "Rename", send });
  }

  function instructions() {
    const box = element("textarea", { rows: 8, maxLength: 20_000, value: session.queue.instructions ?? "" });
    const send = () => ["label/settings", { instructions: box.value }];
    ask({ title: "Instructions", text: "Everyone who labels sees these.", fields: [field("Text", box)], confirm: "Save", send });
  }

  function budget() {
    const now = session.queue.budget;
    const box = element("input", { type: "number", inputMode: "numeric", required: true, min: now + 1, value: 2 * now });
    const send = () => ["label/settings", { budget: box.valueAsNumber }];
    ask({ title: "Raise the budget", text: `It is ${now} now.`, fields: [field("Answers in all", box)], confirm: "Raise", send });
  }

  function goOn() {
    const text = "The goal is removed for everyone, and rows are asked for until the budget or the pool runs out.";
    ask({ title: "Go on without the goal", text, confirm: "Go on", send: () => ["label/settings", { until: "none" }] });
  }

  function release() {
    const text = "Do this if nobody is filling in that file. Its answers, should it come back, would replace those given here.";
    ask({ title: "Label those rows here", text, confirm: "Take them", send: () => ["label/release", {}] });
  }

  function unskip() {
    const { rows, budget_short } = session.queue.skipped;
    const raised = budget_short ? ` To make room, the budget is raised to ${session.queue.budget + budget_short}.` : "";
    const text = `You will be asked again about the ${counted(rows, "row")} that you skipped.${raised}`;
    const send = () => ["label/unskip", { by: session.by, may_raise_by: budget_short }];
    ask({ title: "Bring back skipped rows", text, confirm: "Bring back", send, onDone: () => session.forgetPassed() });
  }

  $("dialog-cancel").onclick = () => $("dialog").close();
  return { addClass, rename, instructions, budget, goOn, release, unskip };
}
