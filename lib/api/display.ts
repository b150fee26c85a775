/** What a job is called by the people who wrote it, where the payload names only a wrapper. */

import { isWrapper, mailName, plainArguments } from "../wire/active-job.js";
import { displayName } from "../wire/display.js";
import { fieldToken } from "../wire/edit.js";
import { encodeJson } from "../wire/encode.js";
import type { Payload } from "../wire/payload.js";
import { scanValue } from "../wire/scan.js";
import { asFields, asText, type Fields } from "./fields.js";

export interface Display {
  readonly name: string;
  readonly args: readonly unknown[];
}

export function displayOf(item: Fields, klass: string, args: readonly unknown[]): Display {
  const call = unwrap(item, klass, args);
  return {
    name: asText(item.display_class) ?? call.name,
    args: item.encrypt ? [...call.args.slice(0, -1), "[encrypted data]"] : call.args,
  };
}

function unwrap(item: Fields, klass: string, args: readonly unknown[]): Display {
  const activeJob = isWrapper(klass) && unwrapActiveJob(asFields(args[0]), asText(item.wrapped));
  if (activeJob) return activeJob;
  const name = displayName({ ...item, class: klass, args } as Payload) || klass;
  // A method call's first argument is the method, which the name now shows.
  const [first] = args;
  const isCall = name.includes("#") && typeof first === "string" && (name === first || name.endsWith(`#${first}`));
  return { name, args: isCall ? args.slice(1) : args };
}

function unwrapActiveJob(job: Fields, wrapped: string | undefined): Display | undefined {
  const name = wrapped ?? asText(job.job_class);
  if (name === undefined || !Array.isArray(job.arguments)) return undefined;

  const args = plainArguments(job.arguments);
  const mail = mailName(name, args);
  if (mail === undefined) return { name, args };
  const rest = args.slice(3);
  const { args: own, params } = asFields(rest[0]);
  return { name: mail, args: Array.isArray(own) ? [...(params ? [params] : []), ...own] : rest };
}

/** The shown arguments as JSON. Where they are the payload's own, they are cut from its text, so `1.0` stays `1.0`. */
export function displayArgsJson(text: string, args: readonly unknown[], shown: readonly unknown[]): string {
  const dropped = args.length - shown.length;
  if (dropped < 0 || shown.some((argument, index) => argument !== args[index + dropped])) {
    try {
      return encodeJson(shown, "The arguments");
    } catch {
      return '["(cannot be shown)"]';
    }
  }
  if (shown.length === 0) return "[]";
  const token = fieldToken(text, "args")!;
  let start = 1;
  for (let left = dropped; left > 0; left--) start = scanValue(token, start).end + 1;
  return `[${token.slice(start)}`;
}
