// Runs before the first paint, so that a chosen theme does not flash.

{
  const KEY = "ts-sidekiq:theme";
  const root = document.documentElement;
  const system = () => (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
  root.dataset.theme = localStorage.getItem(KEY) ?? "";

  addEventListener("click", ({ target }) => {
    if (!target.closest("#theme")) return;
    const wanted = (root.dataset.theme || system()) === "dark" ? "light" : "dark";
    // Choosing what the system shows goes back to following it.
    root.dataset.theme = wanted === system() ? "" : wanted;
    localStorage.setItem(KEY, root.dataset.theme);
    dispatchEvent(new Event("themechange"));
  });
}
