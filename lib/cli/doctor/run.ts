import { plural } from "../../base/humanize.js";
import { configuredClient } from "../../client/client.js";
import { features } from "../../features.js";
import { printable } from "../../logging/readable.js";
import { readRoster } from "../../redis/admin/roster.js";
import { savesSnapshots } from "../../redis/admin/snapshots.js";
import type { Connection } from "../../redis/connection.js";
import { countWaiting, returnWaiting } from "../../redis/limits/waiting.js";
import { assertSupported, readServerInfo } from "../../redis/server-info.js";
import { describeTarget } from "../../redis/settings.js";
import { RUBY_FILE_LABEL } from "../../ruby/ruby-file.js";
import { newIdentity } from "../../server/heartbeat.js";
import { recover } from "../../server/recovery.js";
import type { DoctorArguments } from "../doctor-command.js";
import { loadJobs } from "../load-jobs.js";
import { checkFleet } from "./check-fleet.js";
import { checkRedis } from "./check-redis.js";
import type { Finding } from "./finding.js";
import { readFleet } from "./fleet.js";

/** Prints what it finds, and gives the exit status. */
export async function runDoctor(args: DoctorArguments): Promise<number> {
  const report = await examine(args);
  process.stdout.write(`${args.json ? JSON.stringify(report, null, 2) : describe(report).map(printable).join("\n")}\n`);
  return report.findings.some(({ severity }) => severity === "problem") ? 1 : 0;
}

async function examine(args: DoctorArguments) {
  // First, since the jobs' modules may be what configures Redis.
  const jobs = args.require && (await loadJobs(args.require));
  const { connection } = configuredClient();
  const info = await readServerInfo(connection);
  assertSupported(connection, info);
  const recovered = args.recover ? await recoverAll(connection) : undefined;
  const fleet = await readFleet(connection);
  const findings = [...checkRedis(info, await savesSnapshots(connection)), ...checkFleet(fleet, info, jobs)];
  return {
    redis: {
      address: describeTarget(connection.settings),
      db: connection.settings.db,
      server: info.valkey_version
        ? `Valkey ${info.valkey_version}`
        : `Redis ${info.redis_version ?? "of an unknown version"}`,
    },
    processes: fleet.processes.map(({ identity, runtime, version, queues, isStopping, labels }) => ({
      identity,
      runtime,
      version,
      queues,
      isQuiet: isStopping,
      hasRubyFile: labels.includes(RUBY_FILE_LABEL),
    })),
    recovered,
    findings: findings.toSorted((one, other) => one.severity.localeCompare(other.severity)),
  };
}

/** Puts back every job that only a Node worker would, where there is none to do it. Says how many. */
async function recoverAll(connection: Connection): Promise<number> {
  const { now, workers } = await readRoster(connection);
  const rescuer = { connection, features, identity: newIdentity() };
  let count = 0;
  for (const { identity, isDead } of workers) if (isDead) count += (await recover(rescuer, identity, now)) ?? 0;

  const served = new Set(workers.flatMap(({ isDead, queues }) => (isDead ? [] : queues)));
  for (const queue of new Set((await countWaiting(connection)).map((row) => row.queue)))
    if (!served.has(queue)) count += await returnWaiting(connection, queue);
  return count;
}

type Report = Awaited<ReturnType<typeof examine>>;

function describe({ redis, processes, recovered, findings }: Report): string[] {
  const count = (severity: Finding["severity"]): string =>
    plural(findings.filter((one) => one.severity === severity).length, severity);
  return [
    `Connected to ${redis.server} at ${redis.address}, db ${redis.db}.`,
    ...(recovered === undefined ? [] : [`Put ${plural(recovered, "job")} back.`]),
    "",
    ...(processes.length > 0 ? processes.map(describeProcess) : ["No workers are running."]),
    "",
    ...findings.flatMap(({ severity, message, fix }) => [
      `${severity === "problem" ? "Problem" : "Warning"}: ${message}`,
      `    Fix: ${fix}`,
      "",
    ]),
    findings.length === 0 ? "No trouble found." : `Found ${count("problem")} and ${count("warning")}.`,
  ];
}

function describeProcess({
  identity,
  runtime,
  version,
  queues,
  isQuiet,
  hasRubyFile,
}: Report["processes"][number]): string {
  const software = runtime === "node" ? `Node, ts-sidekiq ${version}` : `Ruby, Sidekiq ${version ?? "6 or older"}`;
  return `${identity} (${software}${hasRubyFile ? ", with the Ruby file" : ""}${isQuiet ? ", quiet" : ""}) serves ${queues.join(", ")}`;
}
