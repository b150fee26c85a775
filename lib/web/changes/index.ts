import type { Source } from "../../api/index.js";
import { readAtMost } from "../../base/read-at-most.js";
import { confirmationView } from "../pages/confirmation.js";
import { href, type Query } from "../ui/html.js";
import { Input, Refusal, type View } from "../visit.js";
import type { Change } from "./change.js";
import { fleetChanges } from "./fleet.js";
import { jobChanges } from "./jobs.js";
import { runChanges } from "./runs.js";

const changes = new Map<string | undefined, Change>(Object.entries({ ...jobChanges, ...fleetChanges, ...runChanges }));

const LARGEST_FORM = 64 * 1024;

export async function readForm({ body }: Request): Promise<Input> {
  const { bytes, isCut } = await readAtMost(body, LARGEST_FORM);
  if (isCut) throw new Refusal(413, "A form may hold at most 64 KB.");
  return new Input(new URLSearchParams(bytes.toString()));
}

/** The page that asks for a yes, if this form needs one and has none. */
export async function questionFor(form: Input, source: Source): Promise<View | undefined> {
  const question = form.text("confirmed") === "yes" ? undefined : await changeIn(form).ask?.(form, source);
  return question && confirmationView(question, form, backFrom(form));
}

/** Does what the form asks, and gives the address to go to next. */
export async function carryOut(form: Input, source: Source): Promise<string> {
  const count = Number(await changeIn(form).run(form, source));
  return backFrom(form, { did: form.required("do"), count });
}

function changeIn(form: Input): Change {
  const change = changes.get(form.required("do"));
  if (!change) throw new Refusal(400, "The dashboard does not know that action.");
  return change;
}

/** Only a page's name is taken, so that no form can send the browser to another site. */
function backFrom(form: Input, more: Query = {}): string {
  const [, page = "./", query] = /^([a-z]+|\.\/)(?:\?(.*))?$/.exec(form.fields.get("back") ?? "") ?? [];
  return href(page, { ...Object.fromEntries(new URLSearchParams(query)), ...more });
}

/** The address carries only a change's name and a count, so a link cannot put words on the page. */
export function noticeOf(query: Input): string | undefined {
  const change = changes.get(query.text("did"));
  const count = query.number("count", 0);
  return change && (count > 0 ? change.did(count) : "Nothing changed. It may have moved on since the page was drawn.");
}
