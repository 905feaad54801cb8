// Loads the pictures of the next few rows ahead of time, and shows one enlarged.
import { request } from "../link.js";
import { $, button, element } from "./dom.js";

const TINY = 100;
const ZOOM_STEP = 1.5;
const loaded = new Map();

// Each has its `figure`, and whether it `isShown`.
export const picturesOf = (row) => loaded.get(row.id) ?? [];

// Starts on these rows' pictures, and forgets all others. `onChange` is called as each loads or fails.
export function keepPictures(rows, onChange) {
  for (const id of loaded.keys()) if (!rows.some((row) => row.id === id)) loaded.delete(id);
  for (const { id, cells } of rows.filter(({ id }) => !loaded.has(id))) {
    loaded.set(id, cells.filter(([, kind]) => kind === "image").map(([column]) => load(id, column, onChange)));
  }
}

function load(id, column, onChange) {
  const address = `picture?${new URLSearchParams({ row: id, column })}`;
  const image = element("img", { alt: `${column} of row ${id}` });
  const picture = { figure: element("figure"), isShown: false };
  const start = () => {
    picture.figure.replaceChildren(element("p", { className: "caption" }, "Loading the picture…"));
    image.src = address;
  };
  image.onload = () => {
    image.classList.toggle("tiny", image.naturalWidth < TINY);
    picture.figure.replaceChildren(button(image, () => zoom(address, image), { title: "Enlarge (Alt+Z)" }));
    picture.isShown = true;
    onChange();
  };
  image.onerror = async () => {
    const { status, body } = await request(address);
    const cause = status && body.error ? body.error : "It did not arrive from the server.";
    const message = element("p", { className: "problem", role: "alert" }, `The picture cannot be shown. ${cause}`);
    picture.figure.replaceChildren(message, button("Try again", start));
  };
  start();
  return picture;
}

// The small picture stands in until the whole one has come.
function zoom(address, small) {
  const [view, image] = [$("zoom-view"), element("img", { src: small.src, alt: small.alt, className: small.className })];
  const whole = element("img", { src: `${address}&zoomed=true`, onload: () => (image.src = whole.src) });
  const resize = (factor) => {
    const [x, y] = [view.scrollLeft + view.clientWidth / 2, view.scrollTop + view.clientHeight / 2];
    image.style.width = `${Math.min(Math.max(image.width * factor, TINY), 16 * view.clientWidth)}px`;
    view.scrollTo(x * factor - view.clientWidth / 2, y * factor - view.clientHeight / 2);
  };
  view.replaceChildren(image);
  [$("zoom-in").onclick, $("zoom-out").onclick] = [() => resize(ZOOM_STEP), () => resize(1 / ZOOM_STEP)];
  $("zoom").onkeydown = ({ key }) => $({ "+": "zoom-in", "=": "zoom-in", "-": "zoom-out" }[key])?.click();
  $("zoom").showModal();
}
