// Pushes jobs while workers, Redis and the network fail, and then accounts for every one. See docs/reliability.md.
//
//   node spec/chaos/run.js [--jobs 100000] [--workers 3] [--seed 1] [--seconds N] [--only WORKLOAD]... [--json]
//
// Each file in workloads/ exports its jobs, and a `workload`:
//
//   share      its part of --jobs, against the other workloads' shares
//   queues     the queues that its jobs use
//   push       ({ count, random, track }): pushes a burst. track(push, { fate, ...yours }) records one push; its fate
//              is "done" (the default: the journal has an `end`), "dead", or "any" to leave it to `verify`
//   isSettled  optional, ({ redis }): false while it has jobs outside the queues, `retry`, `schedule` and the workers
//   keeps      optional: patterns of the keys that rightly outlive the run
//   verify     optional, ({ pushes, journal, redis, dead, convicted, caught }): a line for each broken promise
import { readdirSync } from "node:fs";
import { basename, join } from "node:path";
import { pathToFileURL } from "node:url";
import { parseArgs } from "node:util";
import { close } from "ts-sidekiq";
import { cleanUpAll } from "../support/cleanup.js";
import { eventually } from "../support/eventually.js";
import { ROOT, tempDir } from "../support/files.js";
import { startProxy } from "../support/proxy.js";
import { startRedis } from "../support/redis.js";
import { audit, unfinished } from "./audit.js";
import { connectTo } from "./boot.js";
import { inflict, NETWORK_FAULTS, WORKER_FAULTS } from "./faults.js";
import { Fleet } from "./fleet.js";
import { readJournal } from "./journal.js";
import { produce } from "./producer.js";
import { seeded } from "./random.js";

const HERE = join(ROOT, "spec/chaos");
const JOBS_A_SECOND = 1_000;
const SETTLE_MS = 120_000;
const EXAMPLES_SHOWN = 5;

function readOptions() {
  const number = (fallback) => ({ type: "string", default: fallback });
  const { values } = parseArgs({
    options: {
      jobs: number("100000"),
      workers: number("3"),
      seed: number("1"),
      seconds: { type: "string" },
      only: { type: "string", multiple: true },
      json: { type: "boolean" },
    },
  });
  values.seconds ??= String(Math.max(10, Math.ceil(values.jobs / JOBS_A_SECOND) || 0));
  for (const name of ["jobs", "workers", "seed", "seconds"]) {
    if (!/^[1-9]\d*$/.test(values[name])) throw new Error(`--${name} must be a whole number of 1 or more`);
    values[name] = Number(values[name]);
  }
  return values;
}

function loadWorkloads(only) {
  const known = readdirSync(join(HERE, "workloads")).map((file) => basename(file, ".js"));
  return Promise.all(
    (only ?? known).map(async (name) => {
      if (!known.includes(name)) throw new Error(`--only must be one of ${known.join(", ")}`);
      const file = join(HERE, "workloads", `${name}.js`);
      return { name, file, ...(await import(pathToFileURL(file))).workload };
    }),
  );
}

/** Waits until nothing is left to run, twice in a row since the places are not read at one instant. Gives what is stuck. */
async function settle(redis, fleet, workloads) {
  let calmLooks = 0;
  const look = async () => {
    // Back-off is not what is being tested.
    for (const value of await redis.client.zRange("retry", 0, -1))
      void redis.client.zAdd("retry", { score: 0, value }, { condition: "XX" });
    const others = await Promise.all(workloads.map(async ({ isSettled }) => (await isSettled?.({ redis })) ?? true));
    const isCalm = others.every(Boolean) && (await unfinished(redis, fleet)).length === 0 && (await fleet.isWhole());
    calmLooks = isCalm ? calmLooks + 1 : 0;
    return calmLooks >= 2;
  };
  return eventually(look, { timeout: SETTLE_MS, interval: 500 }).then(
    () => [],
    () => unfinished(redis, fleet),
  );
}

async function run({ jobs, workers, seed, seconds, only }) {
  const workloads = await loadWorkloads(only);
  const redis = await startRedis({ args: ["--appendonly", "yes", "--appendfsync", "always"] });
  const folder = await tempDir();
  const fleet = new Fleet(redis);
  const args = [
    ...[join(HERE, "boot.js"), ...workloads.map(({ file }) => file)].flatMap((file) => ["-r", file]),
    ...[...new Set(workloads.flatMap(({ queues }) => queues))].flatMap((queue) => ["-q", `${queue},1`]),
  ];
  await fleet.start(workers, [...args, "-c", "20", "-t", "10"], { CHAOS_JOURNAL: folder, LOG_LEVEL: "warn" });
  const gateway = await startProxy(redis);
  connectTo(gateway.url);

  const shares = workloads.reduce((sum, { share }) => sum + share, 0);
  const endsAt = performance.now() + seconds * 1000;
  const proxies = [gateway, ...fleet.members.map(({ proxy }) => proxy)];
  const world = { redis, fleet, proxies, tally: {}, isOver: () => performance.now() > endsAt };
  await Promise.all([
    inflict(WORKER_FAULTS, { ...world, random: seeded(seed, "workers") }),
    inflict(NETWORK_FAULTS, { ...world, random: seeded(seed, "network") }),
    ...workloads.map(async (workload) => {
      const count = Math.ceil((jobs * workload.share) / shares);
      workload.pushes = await produce(workload, { count, seconds, random: seeded(seed, workload.name) });
    }),
  ]);

  const stuck = await settle(redis, fleet, workloads);
  await fleet.stop();
  return {
    seed,
    faults: world.tally,
    ...(await audit({ redis, fleet, workloads, journal: readJournal(folder), stuck })),
  };
}

function print({ seed, faults, pushes, counts, problems }) {
  const list = (tally) =>
    Object.entries(tally)
      .map(([name, count]) => `${count} ${name}`)
      .join(", ");
  const rows = [
    ...Object.entries({ seed, faults: list(faults), pushes: list(pushes), ...counts }),
    ...Object.entries(problems).map(([name, found]) => [
      name,
      [found.length, ...found.slice(0, EXAMPLES_SHOWN)].join("\n    "),
    ]),
  ];
  for (const [name, value] of rows) console.log(`${name.padEnd(32)} ${value}`);
}

const options = readOptions();
setTimeout(
  () => {
    console.error("The run took too long, and was given up");
    process.exit(1);
  },
  options.seconds * 4_000 + SETTLE_MS * 2,
).unref();

try {
  const report = await run(options);
  if (options.json) console.log(JSON.stringify(report));
  else print(report);
  process.exitCode = Object.values(report.problems).some((found) => found.length > 0) ? 1 : 0;
} finally {
  await close();
  await cleanUpAll();
}
