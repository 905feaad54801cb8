// The form for results. What is typed stays in the browser until the server has stored it.
import { post } from "./outbox.js";

const form = document.getElementById("results");
const problem = document.getElementById("problem");
const inputs = [...form.querySelectorAll("[data-target]")];
const idOf = (input) => input.closest("[data-id]").dataset.id;
const keyOf = (input) => JSON.stringify(["acquire", form.dataset.name, idOf(input), input.dataset.target]);

async function call(verb, body, afterwards) {
  const buttons = form.querySelectorAll("button");
  buttons.forEach((button) => (button.disabled = true));
  try {
    const reply = await (await post(`/api/campaigns/${encodeURIComponent(form.dataset.name)}/${verb}`, body)).json();
    problem.textContent = reply.error ?? (reply.proposals?.length === 0 ? "Nothing more can be proposed." : "");
  } catch {
    problem.textContent = "The server does not answer. What you typed is kept; try again.";
  }
  buttons.forEach((button) => (button.disabled = false));
  problem.hidden = !problem.textContent;
  if (problem.hidden) {
    afterwards?.();
    location.reload();
  }
}

for (const input of inputs) {
  input.value = sessionStorage.getItem(keyOf(input)) ?? input.defaultValue;
  input.oninput = () => sessionStorage.setItem(keyOf(input), input.value);
}

form.onsubmit = (event) => {
  event.preventDefault();
  const answers = Object.create(null);
  const filled = inputs.filter((input) => input.value.trim() && input.value !== input.defaultValue);
  for (const input of filled) answers[idOf(input)] = { ...answers[idOf(input)], [input.dataset.target]: input.value };
  if (filled.length) call("tell", { answers }, () => filled.forEach((input) => sessionStorage.removeItem(keyOf(input))));
};
document.getElementById("more")?.addEventListener("click", () => call("ask", {}));
