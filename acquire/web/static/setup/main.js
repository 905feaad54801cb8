// The page that starts a campaign. After each change, the server says how it would read the table.
import { byId, counted, setText, showTexts } from "../dom.js";
import { post, upload } from "../requests.js";
import { Columns } from "./columns.js";
import { Targets } from "./targets.js";

const USUAL_ANSWERS = {
  relevant: ["include", "included", "relevant", "yes", "y", "true", "1"],
  irrelevant: ["exclude", "excluded", "irrelevant", "no", "n", "false", "0"],
};
// A change to any other field has no bearing on how the table is read.
const REREADS = "#conventions *, [name=job], [data-field=column], [data-field=name], #columns *";

const form = byId("setup");
const fields = form.elements;
const columns = new Columns();
const targets = new Targets(() => {
  byId("add-target").focus();
  read();
});
const state = { fileName: "", upload: null, table: null, names: "", requests: 0, isCreating: false };

function choices() {
  const [job, text, number] = [fields.job.value || "label", (name) => fields[name].value, (name) => fields[name].valueAsNumber];
  return {
    upload: state.upload,
    job,
    targets: targets.chosen,
    columns: columns.changes(job),
    is_pretrained: fields.is_pretrained.checked,
    recall: job === "screen" ? number("recall") || undefined : undefined,
    ...Object.fromEntries(["sheet", "decimal", "dates"].map((name) => [name, text(name) || null])),
    ...Object.fromEntries(["missing", "instructions", "relevant", "irrelevant", "name"].map((name) => [name, text(name)])),
    ...Object.fromEntries(["batch", "budget"].map((name) => [name, number(name)])),
  };
}

function draw() {
  const job = fields.job.value;
  for (const part of form.querySelectorAll("[data-jobs]")) part.hidden = !part.dataset.jobs.split(" ").includes(job);
  targets.draw(job);
  fields.recall.disabled = job !== "screen";
  fields.sheet.parentElement.hidden = !fields.sheet.length;
  byId("rest").hidden = byId("conventions").hidden = !state.table;
  if (!state.table) return;
  const { rows, notes, problem } = state.table;
  columns.draw(state.table, job, targets.chosen.map((target) => target.name));
  byId("pretrained").hidden = !state.table.columns.some((column) => column.reading === "text");
  setText(byId("summary"), `${state.fileName} has ${counted(rows, "row")} and ${counted(state.table.columns.length, "column")}.`);
  setText(byId("create"), state.isCreating ? "Creating…" : "Create the campaign");
  showTexts(byId("notes"), notes);
  showTexts(byId("reading-problem"), problem ? [problem] : []);
}

async function takeFile() {
  const [file] = fields.file.files;
  if (!file) return;
  const request = ++state.requests;
  Object.assign(state, { table: null, fileName: file.name });
  fields.sheet.replaceChildren();
  draw();
  setText(byId("summary"), "Reading the file…");
  try {
    const reply = await upload("/new/upload", fields.file);
    if (request !== state.requests) return;
    state.upload = reply.upload;
    fields.sheet.replaceChildren(...reply.sheets.map((name) => new Option(name, name, false, name === reply.sheet)));
    await read();
  } catch (error) {
    refuseFile(error);
  }
}

// Only the latest request's reply is shown. The choices stay while the columns do, as in a file that was mended.
async function read() {
  const request = ++state.requests;
  draw();
  try {
    const table = await post("/new/preview", choices());
    if (request !== state.requests) return;
    const [names, isNewFile] = [table.columns.map((column) => column.name), !state.table];
    const hasNewColumns = JSON.stringify(names) !== state.names;
    Object.assign(state, { table, names: JSON.stringify(names) });
    showTexts(byId("file-problem"), []);
    if (!hasNewColumns) return draw();
    if (isNewFile) [fields.name.value, fields.job.value] = [table.name, table.likely_job];
    suitJob();
    columns.reset(names);
    targets.reset(names, table.likely_target);
    offerAnswers();
    await read();
  } catch (error) {
    if (request === state.requests) refuseFile(error);
  }
}

// Abstracts are long, so screening starts without the wait for a language model.
function suitJob() {
  fields.is_pretrained.checked = fields.job.value === "label";
}

function refuseFile(error) {
  setText(byId("summary"), "");
  showTexts(byId("file-problem"), [error.message]);
  byId("file-problem").scrollIntoView({ block: "nearest" });
}

// For screening: offers the answers that the target's column has, and picks those that are plain.
function offerAnswers() {
  const used = state.table.columns.find((column) => column.name === targets.chosen[0].name)?.examples ?? [];
  byId("answers").replaceChildren(...used.map((answer) => new Option(answer)));
  for (const [name, usual] of Object.entries(USUAL_ANSWERS)) {
    fields[name].value = used.find((answer) => usual.includes(answer.toLowerCase())) ?? fields[name].value;
  }
}

async function create(event) {
  event.preventDefault();
  if (state.isCreating || !state.table) return;
  state.isCreating = true;
  showTexts(byId("problem"), []);
  draw();
  try {
    const chosen = choices();
    showCreated(await post("/new/create", chosen), chosen.job);
  } catch (error) {
    showTexts(byId("problem"), [error.message]);
    byId("problem").scrollIntoView({ block: "nearest" });
  }
  state.isCreating = false;
  draw();
}

function showCreated({ id, notes }, job) {
  [form.hidden, byId("created").hidden] = [true, false];
  showTexts(byId("created-notes"), notes.filter((note) => !state.table.notes.includes(note)));
  setText(byId("start"), { label: "Start labelling", screen: "Start screening", tune: "Plan the first experiments" }[job]);
  byId("start").href = `/campaigns/${id}/${job === "tune" ? "results" : "label"}`;
  byId("files").href = `/campaigns/${id}/files`;
  byId("start").focus();
}

form.onchange = ({ target }) => {
  if (target === fields.file) return takeFile();
  if (target.name === "job") suitJob();
  if (target.dataset.field === "column") offerAnswers();
  return target.matches(REREADS) ? read() : draw();
};
// A campaign's columns cannot be changed later, so Enter in a field does not create it.
form.onkeydown = (event) => {
  if (event.key === "Enter" && event.target.matches("input:not([type=file])")) event.preventDefault();
};
form.onsubmit = create;
fields.file.required = false;
fields.file.onclick = () => (fields.file.value = ""); // Or a mended file of the same name would count as no change.
byId("add-target").onclick = () => {
  targets.add().focus();
  read();
};
takeFile(); // On a slow link, one may have been chosen before this script came.
