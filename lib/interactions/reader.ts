import * as v from "valibot";
import { optionsSchema, validate, wholeNumberSchema } from "../base/validate.js";
import { currentClient, type Client } from "../client/client.js";
import { isKey } from "./mark.js";
import { storeFor } from "./redis-store.js";
import {
  INTERACTION_STATES,
  TASK_STATES,
  type InteractionFilter,
  type InteractionStore,
  type Page,
  type PageQuery,
  type StoredInteraction,
  type Task,
  type TaskFilter,
} from "./types.js";

/** How long the ended interactions of one name took. */
export interface Durations {
  readonly name: string;
  readonly count: number;
  readonly failed: number;
  readonly meanMs: number;
  readonly p50Ms: number;
  readonly p95Ms: number;
  readonly p99Ms: number;
  readonly maxMs: number;
  readonly totalMs: number;
}

const LARGEST_PAGE = 1_000;

const text = v.optional(v.pipe(v.string(), v.nonEmpty("must not be empty")));
const taskState = v.optional(v.picklist(TASK_STATES));
const paging = { cursor: text, limit: v.optional(wholeNumberSchema(1, LARGEST_PAGE), 50) };
const filterEntries = {
  id: text,
  key: text,
  name: text,
  user: text,
  state: v.optional(v.picklist(INTERACTION_STATES)),
  taskState,
  jid: text,
  since: v.optional(v.date("must be a valid Date")),
};
const filterSchema = optionsSchema(filterEntries);
const listSchema = optionsSchema({ ...filterEntries, ...paging });
const tasksSchema = optionsSchema({ state: taskState, under: text, ...paging });

/** Reads the recorded interactions. */
export class Interactions {
  constructor(private readonly client: Client = currentClient()) {}

  /** Newest first. */
  async list(query: InteractionFilter & PageQuery = {}): Promise<Page<StoredInteraction>> {
    return this.#store.list(validate(listSchema, query, "Interactions.list"));
  }

  /** By its key, or else the newest with this request id, or else the nearest around the job with this jid. */
  async find(keyOrIdOrJid: string): Promise<StoredInteraction | undefined> {
    for (const field of ["key", "id", "jid"]) {
      if (keyOrIdOrJid === "" || (field === "key" && !isKey(keyOrIdOrJid))) continue;
      const { items } = await this.list({ [field]: keyOrIdOrJid, limit: 1 });
      if (items[0]) return items[0];
    }
    return undefined;
  }

  /** In the order of a tree: each task is followed by those that it enqueued. */
  async tasks(key: string, query: TaskFilter & PageQuery = {}): Promise<Page<Task>> {
    const checked = validate(tasksSchema, query, "Interactions.tasks");
    if (!isKey(key)) throw new TypeError("Interactions.tasks takes an interaction's key. Get it from find or list.");
    return this.#store.tasks(key, checked);
  }

  /** For each name, over the records that are kept. The name that took the most time in all comes first. */
  async durations(filter: InteractionFilter = {}): Promise<Durations[]> {
    const checked = validate(filterSchema, filter, "Interactions.durations");
    const byName = new Map<string, { times: number[]; failed: number }>();
    for await (const { name, state, durationMs } of everyItem((page) => this.#store.list({ ...checked, ...page }))) {
      if (durationMs === undefined) continue;
      const group = byName.get(name) ?? { times: [], failed: 0 };
      byName.set(name, group);
      group.times.push(durationMs);
      if (state === "failed") group.failed++;
    }
    return [...byName]
      .map(([name, { times, failed }]) => ({ name, count: times.length, failed, ...spreadOf(times) }))
      .toSorted((one, other) => other.totalMs - one.totalMs);
  }

  get #store(): InteractionStore {
    return storeFor(this.client);
  }
}

/** Goes through all pages, holding one at a time. */
export async function* everyItem<T>(
  read: (page: { cursor: string | undefined; limit: number }) => Page<T> | PromiseLike<Page<T>>,
): AsyncGenerator<T> {
  let cursor: string | undefined;
  do {
    const page = await read({ cursor, limit: LARGEST_PAGE });
    yield* page.items;
    cursor = page.next;
  } while (cursor !== undefined);
}

function spreadOf(times: readonly number[]): Omit<Durations, "name" | "count" | "failed"> {
  const sorted = times.toSorted((one, other) => one - other);
  const rank = (percent: number): number => sorted[Math.ceil((sorted.length * percent) / 100) - 1]!;
  const total = sorted.reduce((sum, time) => sum + time, 0);
  const round = (time: number): number => Math.round(time * 1000) / 1000;
  return {
    meanMs: round(total / sorted.length),
    p50Ms: rank(50),
    p95Ms: rank(95),
    p99Ms: rank(99),
    maxMs: rank(100),
    totalMs: round(total),
  };
}
