// Says what a person can choose from, given a question and what they have typed. Nothing here has state.

export const NO_TAG = "none";
export const FEW_CLASSES = 9;

export const fold = (text) => text.normalize("NFKC").toLowerCase().trim().split(/\s+/).join(" ");
export const tagsIn = (answer) => (!answer || answer === NO_TAG ? [] : answer.split("|"));
export const joinTags = (tags) => [...tags].sort().join("|") || NO_TAG;
export const nounFor = (...questions) => (questions.every(({ kind }) => kind === "tags") ? "tag" : "class");

// Each option has a `value`, an `id` that outlasts changes to the list, and a `group`: likeliest, all or new.
export function optionsFor(question, typed, likeliest = []) {
  const text = typed.trim();
  const option = (group) => (entry) => ({ ...entry, value: entry.name, group, id: `${group} ${entry.name}` });
  if (question.kind === "number") {
    const values = readNumber(text);
    return values.length < 2 ? [] : values.map((value) => ({ name: String(value), value, group: "all", id: `all ${value}` }));
  }
  if (!text) {
    const named = (name) => question.classes.filter((entry) => entry.name === name);
    const first = question.classes.length > FEW_CLASSES ? likeliest.flatMap(named) : [];
    return [...first.map(option("likeliest")), ...question.classes.map(option("all"))];
  }
  const classes = question.kind === "tags" ? [...question.classes, { name: NO_TAG }] : question.classes;
  const isNew = !question.is_closed && !classes.some(({ name }) => gist(name) === gist(text));
  const isAllowed = question.kind !== "tags" || !text.includes("|");
  return [...matching(classes, text).map(option("all")), ...(isNew && isAllowed ? [option("new")({ name: text })] : [])];
}

// The option that Enter takes without an arrow key. A class that merely contains the text is never one.
export function meantBy(question, typed, options) {
  const text = typed.trim();
  const known = options.filter(({ group }) => group !== "new");
  const sole = (found) => (found.length === 1 ? found[0] : undefined);
  if (!text || question.kind === "number") return undefined;
  const exact = sole(known.filter(({ name, key }) => name === text || key === text));
  const alike = sole(known.filter(({ name, key }) => gist(name) === gist(text) || key === text));
  const canComplete = question.is_closed && !/\d$/.test(text); // "topic 1" is not the start of "topic 12".
  return exact ?? alike ?? (canComplete && fold(sole(known)?.name ?? "").startsWith(fold(text)) ? known[0] : undefined);
}

// The class that a digit gives at once. A digit that also starts another class's name has to wait for Enter.
export function keyedBy(question, digit) {
  const found = question.classes.filter(({ name, key }) => key === digit || name.startsWith(digit));
  return found.length === 1 && found[0].key === digit ? found[0].name : undefined;
}

// The numbers that a text could mean: none, one, or two if its comma could also group thousands.
export function readNumber(typed) {
  const text = typed.normalize("NFKC").trim().replace("\u2212", "-").replace(/ ?%$/, "");
  const read = (group, mark) => {
    const whole = `\\d+|[1-9]\\d{0,2}(${group}\\d{3})+`;
    const fits = new RegExp(`^[+-]?((${whole})(${mark}\\d*)?|${mark}\\d+)(e[+-]?\\d+)?$`, "i").test(text);
    return fits ? Number(text.replace(new RegExp(group, "g"), "").replace(",", ".")) : NaN;
  };
  const byPoint = read("[, ']", "\\.");
  const values = text.includes(",") || Number.isNaN(byPoint) ? [read("[. ']", ","), byPoint] : [byPoint];
  return [...new Set(values.filter(Number.isFinite))];
}

// Equal for the spellings that the server takes as one class.
const gist = (name) => fold(name).replace(/^(-?\d+)\.0$/, "$1");

// The closest matches come first, and what looks like a slip of the finger last.
function matching(classes, text) {
  const typed = gist(text);
  const rank = ({ name, key }) => {
    const folded = gist(name);
    const hasEveryWord = typed.split(" ").every((word) => folded.includes(word));
    return [folded === typed || key === text, folded.startsWith(typed), hasEveryWord, isSlip(typed, folded)].indexOf(true);
  };
  const ranked = classes.map((entry) => [rank(entry), entry]).filter(([place]) => place >= 0);
  return ranked.sort(([a], [b]) => a - b).map(([, entry]) => entry);
}

// Whether two words differ only by one letter, or by the order of two neighbours.
function isSlip(a, b) {
  if (a.length < 3 || /\d/.test(a)) return false;
  let at = 0;
  while (at < a.length && a[at] === b[at]) at += 1;
  const agree = (skipA, skipB) => a.slice(at + skipA) === b.slice(at + skipB);
  return agree(1, 1) || agree(1, 0) || agree(0, 1) || (a[at] === b[at + 1] && a[at + 1] === b[at] && agree(2, 2));
}
