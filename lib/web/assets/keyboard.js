// The shortcuts that the "?" dialog lists.

const find = (selector) => document.querySelector(selector);
const showHelp = () => find("#shortcuts").showModal();

function moveBy(step) {
  const links = [...document.querySelectorAll(".table tbody tr")].flatMap((row) => row.querySelector("a") ?? []);
  const at = links.findIndex((link) => link.closest("tr").contains(document.activeElement));
  links[at < 0 ? 0 : at + step]?.focus();
}

const SHORTCUTS = {
  "/": () => find("#search").select(),
  "?": showHelp,
  j: () => moveBy(1),
  k: () => moveBy(-1),
  x: () => document.activeElement.closest("tr")?.querySelector(".select input")?.click(),
  "[": () => find("a[rel=prev]")?.click(),
  "]": () => find("a[rel=next]")?.click(),
};

let goUntil = 0;

addEventListener("keydown", (event) => {
  const { key, target } = event;
  const isTyping = target.matches("input:not([type=checkbox])");
  if (isTyping && key === "Escape") target.blur();
  if (isTyping || event.metaKey || (event.ctrlKey && !event.altKey) || find("dialog[open]")) return;

  const destination = event.timeStamp < goUntil && find(`nav [data-key="${CSS.escape(key)}"]`);
  goUntil = key === "g" ? event.timeStamp + 1500 : 0;
  if (destination) return destination.click();
  if (!Object.hasOwn(SHORTCUTS, key)) return;
  event.preventDefault();
  SHORTCUTS[key]();
});

find("#help").addEventListener("click", showHelp);
