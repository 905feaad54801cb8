// Says why there is no row on screen, and what to do next.
import { button, element } from "./dom.js";

// Gives the `title`, and a function for the `content`.
export function endingOf(page) {
  const { title, lines = [], actions = [] } = reasonOf(page.session);
  const content = () => [
    element("h2", {}, title),
    ...lines.map((line) => element("p", {}, line)),
    actions.length > 0 && element("p", { className: "buttons" }, ...actions.map((name, place) => control(page, name, place))),
  ];
  return { title, lines, actions, content };
}

function reasonOf({ queue, trouble, failure, outbox, review }) {
  if (trouble) return { title: "Waiting for the server", lines: ["More rows will come once it answers. The page keeps trying."] };
  if (!queue) return { title: "Loading…" };
  if (failure) {
    const title = review ? "The answers could not be checked" : "The next rows could not be chosen";
    return { title, lines: [failure.error, "Your answers are safe. Try again once that is mended."], actions: ["retry"] };
  }
  if (queue.is_paused) return { title: "Paused while you were away", actions: ["retry"] };
  if (queue.ending && !outbox.moves.length) return queue.ending;
  if (review && !queue.is_choosing && !outbox.moves.length) {
    return { title: "You have been through the list", lines: ["The rows that you left stay in doubt."], actions: ["search", "label"] };
  }
  return { title: review ? "Looking for doubtful answers…" : "Choosing the next rows…" };
}

function control(page, name, place) {
  const className = `button${place ? "" : " main"}`;
  const link = (text, href) => element("a", { className, href }, text);
  const action = (text, onclick) => button(text, onclick, { className });
  return {
    download: () => link("Download the labels", "files"),
    report: () => link("See the report", location.pathname.replace(/\/label\/?$/, "")),
    review: () => link("Check doubtful answers", page.address({ review: "" })),
    search: () => link("Search again", page.address({ review: "" })),
    label: () => link("Label new rows", page.address({})),
    budget: () => action("Raise the budget", page.dialogs.budget),
    "go on": () => action("Go on without the goal", page.dialogs.goOn),
    release: () => action("Label those rows here", page.dialogs.release),
    unskip: () => action("Bring back your skipped rows", page.dialogs.unskip),
    retry: () => action("Try again", page.retry),
  }[name]();
}
