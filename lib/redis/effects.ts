/**
 * Effects are how a feature's own writes commit in the same step as a push or an acknowledgement. Each is a small
 * Lua function. The script that carries them is put together from just the ones in use, so a job without any pays
 * for none.
 */

import { logger } from "../logging/logger.js";
import type { Connection } from "./connection.js";
import type { Arg, CallOptions } from "./link.js";
import { NOW_MS, script, sha1, type Access, type Script } from "./script.js";

interface Routine {
  readonly id: string;
  readonly lua: string;
}

export interface Effect {
  readonly routine: Routine;
  readonly args: readonly Arg[];
  /**
   * For an effect that takes a list, ignores `job` and does no harm if it is applied twice: how many arguments come
   * before the list. Effects that agree in those can be merged into one.
   */
  readonly shares?: number;
}

/** Joins the lists of effects that share their first arguments. */
export function merge(effects: readonly Effect[]): Effect[] {
  const merged = new Map<string, { routine: Routine; args: Arg[] }>();
  let last: { routine: Routine; args: Arg[] } | undefined;
  for (const { routine, args, shares = 0 } of effects) {
    // Neighbours mostly agree, which saves making a name.
    if (last?.routine !== routine || args.some((arg, index) => index < shares && arg !== last!.args[index])) {
      const name = `${routine.id} ${args.slice(0, shares).join(" ")}`;
      last = merged.get(name) ?? { routine, args: args.slice(0, shares) };
      merged.set(name, last);
    }
    for (let index = shares; index < args.length; index++) last.args.push(args[index]!);
  }
  return [...merged.values()];
}

/**
 * `parameters` names the arguments in Lua, where they are strings. The body also sees `now_ms()`, and `job`: a table
 * of `queue` and `payload`, with `jid` and `at` (due time in seconds, or '') in a push. One job's effects share it.
 */
export function defineEffect<A extends readonly Arg[]>(
  parameters: string,
  body: string,
  shares?: number,
): (...args: A) => Effect {
  const lua = `function(${parameters === "" ? "job" : `job, ${parameters}`})\n${body}\nend`;
  const routine = { id: sha1(lua).slice(0, 8), lua };
  return (...args) => ({ routine, args, shares });
}

/** What a carrier's own Lua is written with. */
const PRELUDE = `${NOW_MS}
local ARGV, redis, pcall, unpack = ARGV, redis, pcall, unpack
local cursor, problems = 0, {}

local function take()
  cursor = cursor + 1
  return ARGV[cursor]
end

-- This runs several times for each job, so it makes no call or table that it can do without.
local NO_EFFECTS = {}
local function take_effects()
  local count = take()
  if count == '0' then return NO_EFFECTS end
  local effects = { false }
  for index = 1, count do
    local last = cursor + 2 + ARGV[cursor + 2]
    effects[index], cursor = { ARGV[cursor + 1], cursor + 3, last }, last
  end
  return effects
end

-- Redis keeps the writes made before an error, so one bad key must not end the script halfway.
local function attempt(action, ...)
  local ok, result = pcall(action, ...)
  if not ok then problems[#problems + 1] = type(result) == 'table' and result.err or tostring(result) end
  return ok, result
end

local routines = {}

local function invoke(effect, job)
  return routines[effect[1]](job, unpack(ARGV, effect[2], effect[3]))
end

local function apply(effect, job)
  return attempt(invoke, effect, job)
end

local function apply_all(effects, job)
  for index = 1, #effects do apply(effects[index], job) end
end`;

/** The arguments of one call to a carrier, in the order that its Lua takes them. */
export class Arguments {
  readonly values: Arg[] = [];
  readonly routines = new Set<Routine>();

  add(...values: Arg[]): this {
    this.values.push(...values);
    return this;
  }

  addEffects(effects: readonly Effect[] = []): this {
    this.values.push(String(effects.length));
    for (const { routine, args } of effects) {
      this.routines.add(routine);
      this.values.push(routine.id, String(args.length), ...args);
    }
    return this;
  }
}

/** A script that applies effects. Its body reads with `take` and `take_effects`, and runs them with `apply`. */
export class Carrier {
  readonly #variants = new Map<string, Script>();

  constructor(
    private readonly access: Access,
    private readonly body: string,
  ) {}

  async run<T>(connection: Connection, args: Arguments, options?: CallOptions): Promise<T> {
    const [problems, reply] = await connection.run<[Arg[], T]>(this.#scriptWith(args.routines), args.values, options);
    for (const problem of new Set(problems.map(String))) logger.error({ problem }, "a write to Redis failed");
    return reply;
  }

  #scriptWith(used: ReadonlySet<Routine>): Script {
    const routines = [...used].toSorted((one, other) => (one.id < other.id ? -1 : 1));
    const name = routines.map(({ id }) => id).join();
    let variant = this.#variants.get(name);
    if (!variant) {
      const definitions = routines.map(({ id, lua }) => `routines['${id}'] = ${lua}`).join("\n");
      variant = script(
        this.access,
        `${PRELUDE}\n${definitions}\nreturn { problems, (function()\n${this.body}\nend)() }`,
      );
      this.#variants.set(name, variant);
    }
    return variant;
  }
}
