// Ticking rows, and showing the server's questions as dialogs.

const boxes = () => [...document.querySelectorAll("td.select input")];

addEventListener("change", ({ target }) => {
  if (!target.closest(".select")) return;
  const all = document.querySelector("#select-all");
  if (target === all) for (const box of boxes()) box.checked = all.checked;
  const count = boxes().filter((box) => box.checked).length;
  all.checked = count === boxes().length;
  all.indeterminate = count > 0 && !all.checked;
  document.querySelector("#selected-count").textContent = `${count} selected`;
});

addEventListener("submit", (event) => {
  const { target: form, submitter } = event;
  if (form.method !== "post") return;
  if (form.ariaBusy === "true") return event.preventDefault();
  form.ariaBusy = "true";
  if (!submitter?.name) return;
  event.preventDefault();
  void askFirst(form, submitter);
});

// The back button brings a page back as it was left.
addEventListener("pageshow", () => {
  for (const form of document.forms) form.ariaBusy = null;
});

/** Asking changes nothing. If there is no question, or no answer, the browser sends the form as it would have. */
async function askFirst(form, submitter) {
  const body = new URLSearchParams(new FormData(form, submitter));
  const page = await fetch("question", { method: "POST", body }).then(
    (response) => response.text(),
    () => "",
  );
  const question = new DOMParser().parseFromString(page, "text/html").querySelector("#question");
  if (!question) return send(body);

  form.ariaBusy = null;
  const dialog = document.body.appendChild(document.createElement("dialog"));
  dialog.setAttribute("aria-labelledby", "question-title");
  dialog.append(question);
  dialog.addEventListener("close", () => dialog.remove());
  question.querySelector("a").addEventListener("click", (event) => {
    event.preventDefault();
    dialog.close();
  });
  dialog.showModal();
}

/** In a new form, since a live page may have replaced the first by now. */
function send(fields) {
  const create = (tag, properties) => Object.assign(document.createElement(tag), properties);
  const form = create("form", { method: "post", action: "change", hidden: true });
  for (const [name, value] of fields) form.append(create("input", { type: "hidden", name, value }));
  document.body.appendChild(form).submit();
}
