// Keeps a live page fresh by fetching it again, and swapping in the parts that are marked `data-live`.

const EVERY_MS = 2000;
const KEY = "ts-sidekiq:paused";

const toggle = document.querySelector("#live");
const isOn = () => toggle.ariaPressed === "true";

/** Replacing a part would take away the focus, a selection, or the button that is about to be pressed. */
function isInUse(part) {
  const selection = getSelection();
  return (
    part.matches(":active, :has(:focus-visible, button:hover)") ||
    (!selection.isCollapsed && selection.containsNode(part, true))
  );
}

async function refresh() {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(10_000) });
  if (!response.ok) throw new Error(response.statusText);
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  if (!isOn()) return;
  for (const part of document.querySelectorAll("[data-live]")) {
    const next = fresh.getElementById(part.id);
    if (next && !isInUse(part)) part.replaceChildren(...next.childNodes);
  }
  dispatchEvent(new CustomEvent("refreshed", { detail: fresh }));
}

function show(isOffline = false) {
  toggle.textContent = !isOn() ? "Paused" : isOffline ? "Offline" : "Live";
  toggle.classList.toggle("offline", isOffline);
}

async function tick() {
  if (isOn() && !document.hidden && !document.querySelector("dialog[open]")) {
    await refresh().then(
      () => show(),
      () => show(true),
    );
  }
  setTimeout(tick, EVERY_MS);
}

if (toggle) {
  toggle.ariaPressed = String(sessionStorage.getItem(KEY) !== "true");
  toggle.addEventListener("click", () => {
    sessionStorage.setItem(KEY, String(isOn()));
    toggle.ariaPressed = String(!isOn());
    show();
  });
  show();
  setTimeout(tick, EVERY_MS / 2);
}
