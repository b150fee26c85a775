import type { Process } from "../../api/index.js";
import { formatSpan, plural } from "../../base/humanize.js";
import { didYouMean } from "../../base/suggest.js";
import { config } from "../../client/config.js";
import type { Registry } from "../../job/registry.js";
import type { ServerInfo } from "../../redis/server-info.js";
import { rubyLacked } from "../../ruby/reclaim.js";
import { RUBY_FILE_LABEL } from "../../ruby/ruby-file.js";
import { DEFAULT_QUEUE } from "../../wire/payload.js";
import { listOf, problem, warning, type Finding } from "./finding.js";
import { handedBackFrom, type Fleet, type Sighting } from "./fleet.js";

const MOST_SKEW_MS = 5_000;

/** `jobs` are those that were named with -r. */
export function checkFleet(fleet: Fleet, info: ServerInfo, jobs: Registry | undefined): Finding[] {
  return [
    ...emptiness(fleet, info),
    ...deadWorkers(fleet),
    ...unservedQueues(fleet),
    ...unknownClasses(fleet, jobs),
    ...undeployedJobs(fleet, jobs),
    ...sharingWithoutFile(fleet, jobs),
    ...clocks(fleet),
  ];
}

/** Only Node serves a queue of handed-back jobs. */
function serversOf({ processes }: Fleet, queue: string): Process[] {
  const source = handedBackFrom(queue);
  if (source === undefined) return processes.filter(({ queues }) => queues.includes(queue));
  return processes.filter(({ queues, runtime }) => runtime === "node" && queues.includes(source));
}

function nodeClassesOn({ workers }: Fleet, queue: string): string[] {
  const served = handedBackFrom(queue) ?? queue;
  return workers.filter(({ isDead, queues }) => !isDead && queues.includes(served)).flatMap(({ classes }) => classes);
}

function* emptiness({ processes, queues }: Fleet, info: ServerInfo): Generator<Finding> {
  if (processes.length > 0 || queues.length > 0) return;
  const inUse = Object.keys(info).filter((field) => /^db\d+$/.test(field));
  yield warning(
    `There is no queue or worker here.${inUse.length > 0 ? ` There are keys in ${listOf(inUse)}.` : ""}`,
    "If Sidekiq already runs, check the db number in REDIS_URL, and that it does not use redis-namespace.",
  );
}

function* deadWorkers(fleet: Fleet): Generator<Finding> {
  for (const { identity, isDead, held } of fleet.workers) {
    if (!isDead || held === 0) continue;
    yield problem(
      `The dead worker ${identity} holds ${plural(held, "job")}.`,
      "Start any Node worker, or run: ts-sidekiq doctor --recover",
    );
  }
  for (const { queue, limit, waiting } of fleet.parked) {
    if (serversOf(fleet, queue).some(({ runtime }) => runtime === "node")) continue;
    yield problem(
      `No Node worker serves the queue "${queue}", from which the limit ${limit} holds back ${plural(waiting, "job")}.`,
      `Start one with -q ${queue}, or run: ts-sidekiq doctor --recover`,
    );
  }
}

function* unservedQueues(fleet: Fleet): Generator<Finding> {
  const sizes = new Map(fleet.queues.map(({ name, size }) => [name, size]));
  const dueLater = new Set(fleet.sightings.filter(({ place }) => place !== "queue").map(({ queue }) => queue));
  const served = fleet.processes.flatMap(({ queues }) => queues);
  for (const queue of new Set([...sizes.keys(), ...dueLater])) {
    const [size = 0, servers, source] = [sizes.get(queue), serversOf(fleet, queue), handedBackFrom(queue)];
    if ((size === 0 && !dueLater.has(queue)) || servers.some(({ isStopping }) => !isStopping)) continue;
    const load = size > 0 ? `holds ${plural(size, "job")}` : "has jobs that are scheduled or retrying";
    if (servers.length > 0)
      yield problem(`The queue "${queue}" ${load}, and all its workers are quiet.`, "Restart them.");
    else if (source !== undefined)
      yield problem(
        `The queue "${queue}" ${load} that Ruby handed back, and nobody serves it.`,
        `Start a Node worker with -q ${source}.`,
      );
    else
      yield problem(
        `The queue "${queue}" ${load}, and nobody serves it.`,
        `Start a worker with -q ${queue}.${didYouMean(queue, served)}`,
      );
  }
  for (const { name, isPaused } of fleet.queues)
    if (isPaused)
      yield warning(`The queue "${name}" is paused.`, "Resume it from the dashboard, unless that is intended.");
}

/** Ruby does not say which classes it has, so it is known to lack one only when it has failed a job for that. */
function* unknownClasses(fleet: Fleet, jobs: Registry | undefined): Generator<Finding> {
  const byQueue = new Map<string, Sighting[]>();
  for (const sighting of fleet.sightings) {
    if (!byQueue.has(sighting.queue)) byQueue.set(sighting.queue, []);
    byQueue.get(sighting.queue)!.push(sighting);
  }
  for (const [queue, sightings] of byQueue) {
    const servers = serversOf(fleet, queue);
    const hasRuby = servers.some(({ runtime }) => runtime === "ruby");
    // With no worker to ask, the jobs that were named stand in for the one that is about to start.
    const known = servers.length > 0 ? nodeClassesOn(fleet, queue) : jobs?.names;
    if (!known) continue;
    const unknown = sightings.filter(({ name, job }) => !known.includes(name) && (!hasRuby || rubyLacked(job)));
    const names = [...new Set(unknown.map(({ name }) => name))];
    if (names.length === 0) continue;
    const fix = names.every((name) => jobs?.names.includes(name))
      ? "Your code has it, so restart or deploy the Node workers of that queue."
      : `Export it from a module that a Node worker of that queue loads, or have its Ruby app serve the queue.${didYouMean(names[0]!, known)}`;
    yield problem(`Nobody on the queue "${queue}" runs ${listOf(names)}.`, fix);
  }
}

function queueOf({ options }: Registry["definitions"][number]): string {
  return options.queue ?? DEFAULT_QUEUE;
}

function* undeployedJobs(fleet: Fleet, jobs: Registry | undefined): Generator<Finding> {
  const definitions = jobs?.definitions ?? [];
  for (const queue of new Set(definitions.map(queueOf))) {
    const running = nodeClassesOn(fleet, queue);
    const names = definitions
      .filter((job) => queueOf(job) === queue && !running.includes(job.name))
      .map(({ name }) => name);
    if (names.length > 0)
      yield warning(
        `No running worker of the queue "${queue}" has ${listOf(names)}.`,
        `Start or deploy one with -q ${queue}.`,
      );
  }
}

function* sharingWithoutFile(fleet: Fleet, jobs: Registry | undefined): Generator<Finding> {
  const bare = fleet.processes.filter(({ runtime, labels }) => runtime === "ruby" && !labels.includes(RUBY_FILE_LABEL));
  const definitions = jobs?.definitions ?? [];
  // Node's jobs are at risk on a queue even while no Node worker is there to say so.
  const nodeQueues = [
    ...fleet.workers.flatMap(({ queues }) => queues),
    ...fleet.queues.map(({ name }) => handedBackFrom(name)),
    ...definitions.map(queueOf),
  ];
  const shared = [...new Set(bare.flatMap(({ queues }) => queues))].filter((queue) => nodeQueues.includes(queue));
  if (shared.length === 0) return;
  const fix = "Load the file that `ts-sidekiq ruby` prints in every Ruby worker, or give Node a queue of its own.";
  yield warning(
    `Ruby shares ${listOf(shared)} with Node, without the Ruby file. It fails each Node job that it fetches, and discards one that has retry: false, or dead: false and no retry left.`,
    fix,
  );
  const fragile = definitions.filter(
    (job) => shared.includes(queueOf(job)) && (job.options.retry === false || job.options.dead === false),
  );
  if (fragile.length > 0)
    yield problem(`Ruby can lose ${listOf(fragile.map(({ name }) => name))}, which it would not keep on failing.`, fix);
}

function* clocks({ processes, skewMs }: Fleet): Generator<Finding> {
  const older = processes.filter(
    ({ runtime, version }) => runtime === "ruby" && Number.parseInt(version ?? "6", 10) < 8,
  );
  if (config.timestamps === "milliseconds" && older.length > 0) {
    yield problem(
      `Timestamps are set to milliseconds, which Sidekiq before 8 misreads, as on ${older[0]!.identity}.`,
      "Remove `timestamps` from configure().",
    );
  }
  if (Math.abs(skewMs) > MOST_SKEW_MS) {
    yield warning(
      `This host's clock is ${formatSpan(Math.abs(skewMs))} ${skewMs > 0 ? "ahead of" : "behind"} Redis's, which shifts scheduled jobs by as much.`,
      "Keep both in time with NTP.",
    );
  }
}
