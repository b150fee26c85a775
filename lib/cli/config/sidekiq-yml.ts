import { readFileSync, statSync } from "node:fs";
import * as v from "valibot";
import { isScalar, parseDocument, visit } from "yaml";
import type { Duration } from "../../base/duration.js";
import { toError } from "../../base/thrown.js";
import { validate, wholeNumberSchema } from "../../base/validate.js";
import { nameSchema } from "../../client/fields.js";
import { MOST_CONCURRENCY } from "../../server/options.js";
import { UsageError } from "../usage-error.js";
import { renderErb, type Environment } from "./erb.js";

const MOST_BYTES = 1024 * 1024;
const MERGE = "<<";
const MOST_MERGED = 20;

/** A Ruby symbol, such as `:default`, means the same as its name. */
const bare = (text: string): string => text.replace(/^:/, "");
const digits = (value: unknown): unknown =>
  typeof value === "string" && /^\s*\d+(\.\d+)?\s*$/.test(value) ? Number(value) : value;

const word = v.pipe(
  v.union([v.string(), v.number()], "must be a word"),
  v.transform((value) => bare(String(value))),
);
const number = <S extends v.GenericSchema<number>>(schema: S) =>
  v.pipe(v.unknown(), v.transform(digits), schema as v.GenericSchema<unknown, number>);
/** Ruby's `Array()`. */
const list = <S extends v.GenericSchema>(item: S) =>
  v.pipe(
    v.unknown(),
    v.transform((value): unknown => (Array.isArray(value) ? value : [value])),
    v.array(item),
  );

const QUEUE_FORMS = 'must be a queue, as in default, [default, 2] or "default,2"';
const queue = v.pipe(
  v.union([v.string(), v.number(), v.array(v.unknown())], QUEUE_FORMS),
  v.transform((given) =>
    Array.isArray(given)
      ? given
      : String(given)
          .split(",")
          .map((part) => part.trim()),
  ),
  v.strictTuple([v.pipe(word, nameSchema), v.nullish(number(wholeNumberSchema(0)))], QUEUE_FORMS),
  v.transform(([name, weight]): string | [string, number] => (weight ? [name, weight] : name)),
);

const queues = v.pipe(list(queue), v.nonEmpty("needs at least one queue"));
const concurrency = v.optional(number(wholeNumberSchema(1, MOST_CONCURRENCY)));

const seconds = v.pipe(
  number(v.pipe(v.number("must be a number of seconds"), v.minValue(0), v.maxValue(1e10))),
  v.transform((count): Duration => `${Math.round(count * 1000)}ms`),
);

const settingsSchema = v.object({
  queues: v.optional(queues),
  concurrency,
  timeout: v.optional(seconds),
  max_retries: v.optional(number(wholeNumberSchema(0))),
  dead_max_jobs: v.optional(number(wholeNumberSchema(1, 1e9))),
  dead_timeout_in_seconds: v.optional(seconds),
  tag: v.optional(word),
  labels: v.optional(list(word)),
  verbose: v.optional(
    v.pipe(
      v.unknown(),
      v.transform((value) => !/^(false|no|off)$/i.test(String(value))),
    ),
  ),
  capsules: v.optional(
    v.record(
      v.string(),
      v.object({ queues, concurrency }, (issue) =>
        issue.expected === "Object" ? "must hold queues and a concurrency" : "is required",
      ),
      "must hold capsules by name",
    ),
  ),
});

export type FileSettings = v.InferOutput<typeof settingsSchema>;

/** The section that Sidekiq would choose, and failing that, Node's own. */
export function environmentName(env: Environment): string {
  return env.APP_ENV || env.RAILS_ENV || env.RACK_ENV || env.NODE_ENV || "development";
}

/** The settings in a sidekiq.yml for one environment. Those of other gems are left out. */
export function readSidekiqYml(path: string, environment: string, env: Environment = process.env): FileSettings {
  const text = renderErb(readText(path).replaceAll(/\r\n?/g, "\n"), path, env);
  const top = settingsIn(parseYaml(text, path), path);
  const settings = { ...top, ...settingsIn(top[environment], `${path}, section ${environment}`) };
  if (isMapping(settings.capsules)) {
    const capsules = Object.entries(settings.capsules);
    settings.capsules = Object.fromEntries(
      capsules.map(([name, capsule]) => [
        bare(name),
        isMapping(capsule) ? withoutNil(settingsIn(capsule, path)) : capsule,
      ]),
    );
  }
  const { capsules: all, ...own } = UsageError.around(() => validate(settingsSchema, withoutNil(settings), path));
  // The queues and concurrency at the top are themselves a capsule, of this name.
  const { default: main, ...capsules } = all ?? {};
  return { ...own, ...main, ...(all && { capsules }) };
}

function readText(path: string): string {
  const found = statSync(path, { throwIfNoEntry: false });
  if (!found || found.isDirectory()) throw new UsageError(`-C ${path}: there is no such file in ${process.cwd()}`);
  if (found.size > MOST_BYTES) throw new UsageError(`-C ${path}: the file is larger than the limit of 1 MiB`);
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(path));
  } catch (thrown) {
    throw new UsageError(`-C ${path}: cannot read it as UTF-8 text. ${toError(thrown).message}`);
  }
}

function parseYaml(text: string, path: string): unknown {
  try {
    // Like Ruby's parser, this lets the last of two equal keys win.
    const document = parseDocument(text, { uniqueKeys: false, logLevel: "silent" });
    if (document.errors[0]) throw document.errors[0];
    // Merges are kept, each under a key of its own, for `settingsIn` to make.
    let merges = 0;
    visit(document, {
      Pair(_, { key }) {
        if (isScalar(key) && key.value === MERGE) key.value = `${MERGE}${merges++}`;
      },
    });
    return document.toJS();
  } catch (thrown) {
    const reason = toError(thrown).message.split("\n")[0]!.replace(/:$/, "");
    const hint = text.includes("\u00A0") ? " It holds a no-break space, which YAML does not take for a space." : "";
    throw new UsageError(`${path} is not valid YAML: ${reason}.${hint}`);
  }
}

function isMapping(value: unknown): value is object {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** In Ruby, unlike in the YAML standard, a merge also replaces the keys that stand above it. */
function settingsIn(value: unknown, where: string, depth = 0): Record<string, unknown> {
  if (value === null || value === undefined) return {};
  if (!isMapping(value)) throw new UsageError(`${where}: expected settings, such as "concurrency: 5"`);
  if (depth > MOST_MERGED)
    throw new UsageError(`${where}: merges are nested past ${MOST_MERGED} levels, or in a cycle`);
  const merged = (sources: unknown): [string, unknown][] =>
    [sources]
      .flat()
      .toReversed()
      .flatMap((source) => Object.entries(settingsIn(source, where, depth + 1)));
  return Object.fromEntries(
    Object.entries(value).flatMap(([key, member]) => (key.startsWith(MERGE) ? merged(member) : [[bare(key), member]])),
  );
}

/** A lookup of a variable that is not set leaves its setting empty, which means the default. */
function withoutNil(settings: Record<string, unknown>): Record<string, unknown> {
  return Object.fromEntries(Object.entries(settings).filter(([, value]) => value !== null));
}
