// Words rows and answers for a person.
import { tagsIn } from "../options.js";

const LONGEST_PREVIEW = 60;

export function valueText(value, question) {
  return question?.kind === "tags" ? tagsIn(value).join(", ") || "no tags" : String(value);
}

// With several questions, each value comes with its question's name.
export function answerText(answer, questions) {
  if (typeof answer !== "object") return String(answer);
  const given = questions.filter(({ name }) => name in answer);
  const text = (question) => valueText(answer[question.name], question);
  return given.map((question) => (questions.length > 1 ? `${question.name}: ${text(question)}` : text(question))).join("; ");
}

// The start of a row's first text, or else its id.
export function preview({ id, cells }) {
  const text = cells?.find(([, kind, cell]) => kind === "text" && cell)?.[2];
  if (!text) return `id ${id}`;
  return text.length > LONGEST_PREVIEW ? `${[...text.slice(0, 2 * LONGEST_PREVIEW)].slice(0, LONGEST_PREVIEW).join("")}…` : text;
}
