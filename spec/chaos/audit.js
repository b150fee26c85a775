// Holds what callers were told against what ran and what Redis still has.
import { leftovers, logsOf } from "../faults/fleet.js";
import { LIVENESS_MS } from "./fleet.js";

const EXPECTED_ERRORS = /^Redis is unavailable|^could not leave Redis in time/;
const ERROR_LEVEL = 50;

/** The jids that Redis still means to run. */
export async function unfinished({ client }, fleet) {
  const queues = await client.keys("queue:*");
  const places = [
    ...queues.map((key) => client.lRange(key, 0, -1)),
    ...["retry", "schedule"].map((key) => client.zRange(key, 0, -1)),
  ];
  return [...(await Promise.all(places)).flat().map((text) => JSON.parse(text).jid), ...(await fleet.held())];
}

export async function audit({ redis, fleet, workloads, journal, stuck }) {
  const dead = (await redis.client.zRange("dead", 0, -1)).map((text) => JSON.parse(text));
  const pushes = workloads.flatMap((workload) => workload.pushes);
  const { repeated, unexcused } = repeatsIn(journal, fleet.caught);
  const ran = jidsOf(journal);
  const ended = jidsOf(journal.filter(({ event }) => event === "end"));
  const deaths = countBy(dead, ({ jid }) => jid);

  // Nothing can tell a job that three faults caught in a row from one that caused them.
  const convicted = jidsOf(
    dead.filter(({ jid, error_class }) => error_class === "PoisonJobError" && fleet.caught.get(jid) >= 3),
  );
  const hasMetFate = ({ jid, fate }) => convicted.has(jid) || (fate === "dead" ? deaths.has(jid) : ended.has(jid));
  const waiting = new Set(stuck);
  const owed = pushes.filter(
    ({ jid, status, fate }) => fate !== "any" && (status === "confirmed" || (status === "unsure" && ran.has(jid))),
  );

  const problems = {
    lost: owed.filter((push) => !hasMetFate(push) && !waiting.has(push.jid)).map(({ jid }) => jid),
    stuck,
    "repeated without a fault": unexcused,
    "run though refused": pushes
      .filter(({ jid, status }) => status === "refused" && ran.has(jid))
      .map(({ jid }) => jid),
    "dead twice or wrongly": owed
      .filter(({ jid, fate }) => deaths.get(jid) > (fate === "dead" || convicted.has(jid) ? 1 : 0))
      .map(({ jid }) => jid),
    "recovered too soon": hastyRecoveries(fleet),
    "keys left over": await keysLeft(redis, workloads),
    "unexpected errors": errorsOf(fleet.processes),
  };
  for (const { name, verify, pushes: own } of workloads) {
    if (verify)
      problems[`broken promises of ${name}`] = await verify({
        pushes: own,
        journal,
        redis,
        dead,
        convicted,
        caught: fleet.caught,
      });
  }
  const poisons = pushes.filter(({ jid, isPoison }) => isPoison && convicted.has(jid));
  const told = Object.fromEntries(countBy(pushes, ({ status }) => status));
  return {
    pushes: told,
    counts: {
      "in flight at a fault": fleet.caught.size,
      repeated,
      "poison jobs caught": poisons.length,
      "taken for poison": convicted.size - poisons.length,
    },
    problems,
  };
}

function repeatsIn(journal, caught) {
  const begins = countBy(
    journal.filter(({ event }) => event === "begin"),
    ({ jid, attempt, step }) => `${jid} ${attempt} ${step}`,
  );
  const repeats = new Map();
  for (const [key, count] of begins) {
    const [jid] = key.split(" ");
    if (count > 1) repeats.set(jid, Math.max(repeats.get(jid) ?? 0, count - 1));
  }
  const unexcused = [...repeats].filter(([jid, count]) => count > (caught.get(jid) ?? 0)).map(([jid]) => jid);
  return { repeated: repeats.size, unexcused };
}

/** A worker that is wrongly given up may hold nothing that would be repeated, so this is read from the logs. */
function hastyRecoveries({ processes, outagesEndedAt }) {
  const isInGrace = (time) => outagesEndedAt.some((end) => time >= end && time < end + (LIVENESS_MS * 2) / 3);
  const recoveries = logsOf(processes, "recovered the jobs of a dead worker");
  return recoveries.filter(({ time }) => isInGrace(time)).map(({ worker }) => worker);
}

async function keysLeft(redis, workloads) {
  const kept = [/^dead$/, ...workloads.flatMap(({ keeps = [] }) => keeps)];
  return (await leftovers(redis)).filter((key) => !kept.some((pattern) => pattern.test(key)));
}

function errorsOf(processes) {
  const logged = processes.flatMap(({ logs }) =>
    logs.filter(({ level, msg }) => level >= ERROR_LEVEL && !EXPECTED_ERRORS.test(msg)),
  );
  // A worker that boots while Redis is away says so and exits.
  const printed = processes
    .map(({ stderr }) => stderr)
    .filter((text) => text !== "" && !/^ts-sidekiq: .* Redis at /.test(text));
  return [...new Set([...logged.map(({ msg, err, problem }) => `${msg}: ${err?.message ?? problem}`), ...printed])];
}

function jidsOf(items) {
  return new Set(items.map(({ jid }) => jid));
}

function countBy(items, keyOf) {
  const counts = new Map();
  for (const item of items) counts.set(keyOf(item), (counts.get(keyOf(item)) ?? 0) + 1);
  return counts;
}
