import { clip } from "../../base/humanize.js";
import type { Question } from "../changes/change.js";
import { hiddenFields } from "../ui/forms.js";
import { html } from "../ui/html.js";
import type { Input, View } from "../visit.js";

/** The same form again, with a yes. Where scripts run, it is lifted out of this page and shown as a dialog. */
export function confirmationView({ title, detail, verb }: Question, form: Input, back: string): View {
  const fields = [...form.fields].map(([name, value]) => hiddenFields({ [name]: value }));
  return {
    title: "Please confirm",
    body: html`<div class="card question">
      <form id="question" method="post" action="change">
        <h2 id="question-title">${clip(title)}</h2>
        <p>${detail}</p>
        ${hiddenFields({ confirmed: "yes" })}${fields}
        <div class="choices">
          <a class="button" href="${back}" autofocus>Go back</a>
          <button class="primary danger">${verb}</button>
        </div>
      </form>
    </div>`,
  };
}
