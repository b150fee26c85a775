import {
  Queue,
  RetrySet,
  ScheduledSet,
  ProcessSet,
  type JobList,
  type JobRecord,
  type Process,
} from "../../api/index.js";
import { queueNames, readQueueHeads, type QueueHead } from "../../redis/admin/queues.js";
import { readRoster, type Enrolled } from "../../redis/admin/roster.js";
import type { Connection } from "../../redis/connection.js";
import { countWaiting } from "../../redis/limits/waiting.js";
import { handedBack } from "../../redis/ruby/keys.js";
import { wrappedName } from "../../wire/active-job.js";
import type { Payload } from "../../wire/payload.js";

/** How many jobs are read from each end of a queue or set. */
const SAMPLE = 500;

export interface Sighting {
  readonly name: string;
  /** The queue that it will be fetched from. */
  readonly queue: string;
  readonly place: "queue" | "retry" | "schedule";
  readonly job: Payload;
}

/** What Redis holds of the workers and their jobs. */
export interface Fleet {
  /** Without the Node workers that are dead, whose heartbeats linger. */
  readonly processes: readonly Process[];
  readonly workers: readonly Enrolled[];
  readonly queues: readonly QueueHead[];
  /** The jobs that wait for a limit, outside their queues. */
  readonly parked: Awaited<ReturnType<typeof countWaiting>>;
  readonly sightings: readonly Sighting[];
  /** How far this host's clock is ahead of Redis's. */
  readonly skewMs: number;
}

export async function readFleet(connection: Connection): Promise<Fleet> {
  const { now, workers } = await readRoster(connection);
  const skewMs = Date.now() - now;
  const dead = new Set(workers.filter(({ isDead }) => isDead).map(({ identity }) => identity));
  const processes = (await new ProcessSet().all()).filter(({ identity }) => !dead.has(identity));
  const queues = await readQueueHeads(connection, await queueNames(connection));

  const sightings = [...(await sample(new RetrySet(), "retry")), ...(await sample(new ScheduledSet(), "schedule"))];
  for (const { name, size } of queues) if (size > 0) sightings.push(...(await sample(new Queue(name), "queue")));
  return { processes, workers, queues, parked: await countWaiting(connection), sightings, skewMs };
}

/** The queue whose Node workers serve this one, if it holds what Ruby handed back. */
export function handedBackFrom(queue: string): string | undefined {
  return queue.startsWith(handedBack("")) ? queue.slice(handedBack("").length) : undefined;
}

async function sample(list: JobList<JobRecord>, place: Sighting["place"]): Promise<Sighting[]> {
  const { entries, total } = await list.page({ count: SAMPLE });
  if (total > SAMPLE)
    entries.push(...(await list.page({ count: Math.min(SAMPLE, total - SAMPLE), reverse: true })).entries);
  return entries.flatMap(({ isReadable, item, queue }) => {
    if (!isReadable || queue === undefined) return [];
    const { class: klass, wrapped, error_class, error_message } = item as Payload;
    // Only these fields are kept, since the arguments can be large.
    const job = { class: klass, wrapped, error_class, error_message, args: [], jid: "", queue };
    return { name: wrappedName(job) ?? klass, queue, place, job };
  });
}
