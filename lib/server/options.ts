import { basename } from "node:path";
import * as v from "valibot";
import { durationSchema, LONGEST_TIMER, timeoutSchema, toMilliseconds, type Duration } from "../base/duration.js";
import { optionsSchema, validate, wholeNumberSchema } from "../base/validate.js";
import { Client, configuredClient } from "../client/client.js";
import { nameSchema } from "../client/fields.js";
import { Registry } from "../job/registry.js";
import { redisOptionsSchema, type RedisOptions } from "../redis/settings.js";
import { DEFAULT_QUEUE } from "../wire/payload.js";
import type { Listen } from "./probes/http.js";
import { isWeighted, type QueueSpec } from "./queue-order.js";

export const MOST_CONCURRENCY = 10_000;

export interface ServerOptions {
  /** The jobs to run: an array of jobs or of modules, or one module. */
  jobs: object;
  /** Names are served in strict order. With any `[name, weight]`, in weighted random order. Defaults to `["default"]`. */
  queues?: readonly (string | readonly [name: string, weight: number])[];
  /** How many jobs run at once. Defaults to 10. */
  concurrency?: number;
  /** By name: more queues, with slots of their own. A capsule with a concurrency of 1 runs its jobs one at a time. */
  capsules?: Readonly<Record<string, Pick<ServerOptions, "concurrency"> & Required<Pick<ServerOptions, "queues">>>>;
  /** How long `stop` waits for running jobs before it puts them back. Defaults to 25 s. */
  timeout?: Duration;
  /** How long this worker may be out of touch before its jobs are recovered. Defaults to 15 s. */
  liveness?: Duration;
  /** Shown on Sidekiq's Busy page. Defaults to the name of the working directory. */
  tag?: string;
  labels?: readonly string[];
  /** Answers `/live` and `/ready` over HTTP on this port. */
  healthPort?: number;
  /** The address that `healthPort` listens on. Defaults to every one, since probes come from outside a container. */
  healthHost?: string;
  /** The Redis to work on, if it is not the configured one. Jobs push their children there too. */
  redis?: RedisOptions;
}

export interface ServerSettings {
  readonly registry: Registry;
  readonly client: Client;
  readonly queues: readonly QueueSpec[];
  readonly concurrency: number;
  readonly timeoutMs: number;
  readonly leaseMs: number;
  readonly tag: string;
  readonly labels: readonly string[];
  readonly health: Listen | undefined;
  /** Whether it shares a process that is not ours to end. */
  readonly isEmbedded: boolean;
  /** The workers that start and stop with this one. */
  readonly capsules: readonly ServerSettings[];
  /** A capsule leaves the lifecycle hooks and the health port to the worker that it belongs to. */
  readonly isCapsule: boolean;
}

const queueSchema = v.union(
  [nameSchema, v.strictTuple([nameSchema, wholeNumberSchema(1)])],
  'must be a name, or a name and a weight such as ["low", 2]',
);

const queuesSchema = v.pipe(v.array(queueSchema), v.nonEmpty("needs at least one queue"));
const concurrencySchema = wholeNumberSchema(1, MOST_CONCURRENCY);

const serverSchema = optionsSchema({
  jobs: v.custom<object>((jobs) => Object(jobs) === jobs, "must be an array of jobs, or a module that exports them"),
  queues: v.optional(queuesSchema, [DEFAULT_QUEUE]),
  concurrency: v.optional(concurrencySchema, 10),
  capsules: v.optional(
    v.record(v.string(), optionsSchema({ queues: queuesSchema, concurrency: v.optional(concurrencySchema) })),
    {},
  ),
  timeout: v.optional(durationSchema, "25s"),
  liveness: v.optional(timeoutSchema, "15s"),
  tag: v.optional(v.string(), () => basename(process.cwd())),
  labels: v.optional(v.array(v.string()), []),
  healthPort: v.optional(wholeNumberSchema(1, 65_535)),
  healthHost: v.optional(v.pipe(v.string(), v.nonEmpty("must be an address"))),
  redis: v.optional(redisOptionsSchema),
});

export function resolveServerOptions(
  options: ServerOptions,
  isEmbedded: boolean,
  where = "startServer",
): ServerSettings {
  const { jobs, queues, concurrency, capsules, timeout, liveness, tag, labels, healthPort, healthHost, redis } =
    validate(serverSchema, options, where);
  const registry = jobs instanceof Registry ? jobs : new Registry().add(jobs, "jobs");
  if (registry.isEmpty) throw new TypeError(`${where}: "jobs" holds no job that runs in Node`);
  const main: ServerSettings = {
    registry,
    client: redis ? new Client({ redis }) : configuredClient(),
    queues: mergeQueues(queues),
    concurrency,
    timeoutMs: Math.min(toMilliseconds(timeout), LONGEST_TIMER),
    leaseMs: Math.ceil(toMilliseconds(liveness)),
    tag,
    labels,
    health: healthPort === undefined ? undefined : { port: healthPort, host: healthHost },
    isEmbedded,
    capsules: [],
    isCapsule: false,
  };
  return {
    ...main,
    capsules: Object.entries(capsules).map(([name, capsule]) => ({
      ...main,
      queues: mergeQueues(capsule.queues),
      concurrency: capsule.concurrency ?? concurrency,
      labels: [...labels, `capsule ${name}`],
      isCapsule: true,
    })),
  };
}

/** As in Sidekiq, one weight makes every queue weighted, and a queue that is named twice adds up. */
function mergeQueues(given: NonNullable<ServerOptions["queues"]>): QueueSpec[] {
  const specs = given.map((queue): QueueSpec =>
    typeof queue === "string" ? { name: queue } : { name: queue[0], weight: queue[1] },
  );
  const weights = new Map<string, number>();
  for (const { name, weight = 1 } of specs) weights.set(name, (weights.get(name) ?? 0) + weight);
  return [...weights].map(([name, weight]) => (isWeighted(specs) ? { name, weight } : { name }));
}
