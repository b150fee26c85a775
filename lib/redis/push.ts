import type { Jid } from "../wire/values.js";
import type { Connection } from "./connection.js";
import { Arguments, Carrier, type Effect } from "./effects.js";
import { RedisError } from "./errors.js";
import { sidekiq } from "./keys.js";
import { ENQUEUE } from "./moves.js";

/** Writes that commit in the same step as a push. */
export interface PushEffects {
  /**
   * Asked in order, before the job is written. One that returns a jid stops the push, and that job stands in for it.
   * One that makes a key names it as `job.taken`, and it is removed if the push then does not happen.
   */
  readonly guards: Effect[];
  /** Applied once the job is in place. */
  readonly pushed: Effect[];
  /** Applied instead when a guard stopped the push. `job.jid` is then the stand-in's. */
  readonly stopped: Effect[];
}

/** Writes for many jobs at once, where an effect for each would cost more than the push. */
export interface Witness {
  /** What commits with these entries, which are in place by then. The effects' `job` is of no use. */
  effectsFor(entries: readonly Entry[]): readonly Effect[];
}

export interface Entry {
  readonly jid: Jid;
  readonly queue: string;
  readonly text: string;
  /** Epoch milliseconds, for a job that goes to the schedule. */
  readonly dueAt: number | undefined;
  /** Whether it goes to the end that workers take from. */
  readonly front: boolean;
  readonly effects: PushEffects | undefined;
  readonly witness?: Witness | undefined;
}

/** True for a job that is in place, the stand-in's jid for one that a guard stopped, or why it failed. */
export type PushAnswer = true | Jid | RedisError;

type Answer = (index: number, answer: PushAnswer) => void;

/** A script costs Redis about as much as its jobs cost us. In parts, it runs one while the callers of another go on. */
const MOST_PER_SCRIPT = 50;

/** Sends the entries in order, in one round trip, and calls `answer` once for each. */
export function pushEntries(connection: Connection, entries: readonly Entry[], answer: Answer): void {
  if (!entries.some((entry) => entry.effects !== undefined || entry.front))
    return pushPlain(connection, entries, answer);
  for (let start = 0; start < entries.length; start += MOST_PER_SCRIPT) {
    const part = entries.slice(start, start + MOST_PER_SCRIPT);
    pushByScript(connection, part, (index, result) => answer(start + index, result));
  }
}

/** One command for each destination. Plain commands cost Redis far less than a script. */
function pushPlain(connection: Connection, entries: readonly Entry[], answer: Answer): void {
  const groups = new Map<string | undefined, { command: string[]; members: number[] }>();
  const register = ["SADD", sidekiq.queues];
  for (const [index, entry] of entries.entries()) {
    const queue = entry.dueAt === undefined ? entry.queue : undefined;
    let group = groups.get(queue);
    if (!group) {
      group = {
        command: queue === undefined ? ["ZADD", sidekiq.schedule] : ["LPUSH", sidekiq.queue(queue)],
        members: [],
      };
      groups.set(queue, group);
      if (queue !== undefined) register.push(queue);
    }
    if (entry.dueAt !== undefined) group.command.push(String(entry.dueAt / 1000));
    group.command.push(entry.text);
    group.members.push(index);
  }
  // The list of names only feeds dashboards. Whether a job is pushed is its own command's answer.
  if (register.length > 2) connection.call(register).catch(() => {});
  for (const { command, members } of groups.values()) {
    sendCommand(connection, command, witnessed(entries, members)).then(
      () => members.forEach((index) => answer(index, true)),
      (error: RedisError) => members.forEach((index) => answer(index, error)),
    );
  }
}

function witnessed(entries: readonly Entry[], members: readonly number[]): Effect[] | undefined {
  let seen: Map<Witness, Entry[]> | undefined;
  for (const index of members) {
    const entry = entries[index]!;
    if (entry.witness && !seen?.get(entry.witness)?.push(entry)) (seen ??= new Map()).set(entry.witness, [entry]);
  }
  return seen && [...seen].flatMap(([witness, its]) => witness.effectsFor(its));
}

const COMMAND_WITH_EFFECTS = new Carrier(
  "adds",
  `local effects = take_effects()
  redis.call(unpack(ARGV, cursor + 1))
  apply_all(effects, {})
  return 1`,
);

function sendCommand(connection: Connection, command: string[], effects: Effect[] | undefined): Promise<unknown> {
  if (!effects?.length) return connection.call(command);
  return COMMAND_WITH_EFFECTS.run(connection, new Arguments().addEffects(effects).add(...command));
}

const PUSH = new Carrier(
  "adds",
  `${ENQUEUE}
  local function place(job, front)
    if job.at == '' then enqueue(job.queue, job.payload, front)
    else redis.call('ZADD', '${sidekiq.schedule}', job.at, job.payload) end
  end

  local function push(job, front, guards, pushed, stopped)
    for index = 1, #guards do
      local ok, stand_in = apply(guards[index], job)
      if not ok then return { table.remove(problems) } end
      if stand_in then
        job.jid = stand_in
        apply_all(stopped, job)
        return stand_in
      end
    end
    if not attempt(place, job, front) then return { table.remove(problems) } end
    apply_all(pushed, job)
    return 1
  end

  local answers = {}
  while cursor < #ARGV do
    local job = { jid = take(), queue = take(), at = take(), payload = take(), taken = false }
    local answer = push(job, take() == 'front', take_effects(), take_effects(), take_effects())
    if answer ~= 1 and job.taken then redis.call('DEL', job.taken) end
    answers[#answers + 1] = answer
  end
  return answers`,
);

function pushByScript(connection: Connection, entries: readonly Entry[], answer: Answer): void {
  const args = new Arguments();
  for (const entry of entries) {
    const { jid, queue, dueAt, text, front, effects, witness } = entry;
    const pushed = witness ? witness.effectsFor([entry]).concat(effects?.pushed ?? []) : effects?.pushed;
    args.add(jid, queue, dueAt === undefined ? "" : String(dueAt / 1000), text, front ? "front" : "");
    args.addEffects(effects?.guards).addEffects(pushed).addEffects(effects?.stopped);
  }
  PUSH.run<(1 | Jid | [problem: string])[]>(connection, args).then(
    (replies) =>
      replies.forEach((reply, index) => {
        answer(
          index,
          Array.isArray(reply)
            ? new RedisError(`Refused by Redis: ${reply[0]}.`, "refused", false)
            : reply === 1 || reply,
        );
      }),
    (error: RedisError) => entries.forEach((_, index) => answer(index, error)),
  );
}
