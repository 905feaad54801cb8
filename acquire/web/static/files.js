// The page of a campaign's files. Each form does one thing, and says beneath itself how that went.
import { byId, element, showTexts } from "./dom.js";
import { post, send, upload } from "./requests.js";

const { address } = byId("files").dataset;

// Each takes a form's fields and the button that was pressed, and gives the sentences to show.
const ACTIONS = {
  async download({ format, batch, by }, button) {
    const wanted = { what: button.value, format: format?.value, batch: batch?.valueAsNumber, by: by?.value.trim() };
    const response = await send(`${address}/download`, wanted);
    const name = decodeURIComponent(response.headers.get("content-disposition").split("''")[1]);
    const link = element("a", { href: URL.createObjectURL(await response.blob()), download: name });
    link.click();
    return [`Downloaded ${name}.`, JSON.parse(response.headers.get("acquire-notes"))].filter(Boolean);
  },

  async upload({ file, by, overrule }) {
    try {
      const { told, notes } = await upload(`${address}/upload`, file, { by: by?.value.trim() ?? "", overrule: overrule.checked });
      const counts = `${told.new} new, ${told.corrected} corrected, ${told.unchanged} unchanged, ${told.empty} left empty`;
      overrule.checked = false;
      return [`Stored ${file.files[0].name}: ${counts}.`, ...notes];
    } finally {
      file.value = ""; // A browser cannot read a chosen file again once it has been edited.
    }
  },

  async budget({ budget }) {
    return [`The budget is now ${(await post(`${address}/budget`, { budget: budget.valueAsNumber })).budget}.`];
  },
};

for (const form of document.forms) {
  const [problem, notice] = [form.querySelector(".problem"), form.querySelector(".notice")];
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (form.dataset.isBusy) return;
    form.dataset.isBusy = "true";
    showTexts(problem, []);
    showTexts(notice, ["Working on it…"]);
    try {
      showTexts(notice, await ACTIONS[form.dataset.action](form.elements, event.submitter));
    } catch (error) {
      showTexts(notice, []);
      showTexts(problem, [error.message]);
    }
    delete form.dataset.isBusy;
    (problem.hidden ? notice : problem).scrollIntoView({ block: "nearest" });
  };
}
byId("files").inert = false; // Until now, a click would only have reloaded the page.
