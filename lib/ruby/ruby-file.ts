import { readFile } from "node:fs/promises";
import { VERSION } from "../base/version.js";
import { LONGEST_MESSAGE, LONGEST_NAME } from "../interactions/clip.js";
import { results } from "../redis/results/keys.js";
import { handedBack, sharing } from "../redis/ruby/keys.js";
import { RUBY_RECORDS } from "../redis/ruby/records.js";
import { DEFAULT_TTL_SECONDS } from "../results/mark.js";
import { MAX_PAYLOAD_BYTES } from "../wire/encode.js";

/** The compiler copies only TypeScript, so the package ships this one file from lib/. */
const TEMPLATE = new URL("../../lib/ruby/ts_sidekiq.rb", import.meta.url);

/** How a Ruby process shows, on Sidekiq's Busy page and to `doctor`, that it has loaded the file. */
export const RUBY_FILE_LABEL = "ts_sidekiq.rb";

/** What Ruby and Node must agree on is written once, here in Node, and stands in the template as `{{NAME}}`. */
const SHARED: Readonly<Record<string, string>> = {
  VERSION,
  LABEL: RUBY_FILE_LABEL,
  HANDED_BACK: handedBack(""),
  SHARERS: sharing.sharers,
  INBOX: results.inbox(""),
  RESULT_TTL: String(DEFAULT_TTL_SECONDS),
  MOST_BYTES: String(MAX_PAYLOAD_BYTES),
  LONGEST_NAME: String(LONGEST_NAME),
  LONGEST_MESSAGE: String(LONGEST_MESSAGE),
  LUA: RUBY_RECORDS.source,
};

/** The text of the optional Ruby file. */
export async function rubyFile(): Promise<string> {
  const template = await readFile(TEMPLATE, "utf8");
  return template.replaceAll(/( *)\{\{(\w+)\}\}/g, (_, indent: string, name: string) =>
    SHARED[name]!.trim().replaceAll(/^(?=.)/gm, indent),
  );
}
