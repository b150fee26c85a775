import { hash } from "node:crypto";

export interface Script {
  readonly source: string;
  readonly sha: string;
}

/**
 * What a script does decides when Redis refuses it, which it does before the first line runs:
 * - `reads` runs anywhere;
 * - `adds` is refused at maxmemory and on a replica;
 * - `moves` is refused on a replica only, so that workers can drain a Redis that is full.
 */
export type Access = "reads" | "adds" | "moves";

const SHEBANGS: Record<Access, string> = {
  reads: "#!lua flags=no-writes",
  adds: "#!lua",
  moves: "#!lua flags=allow-oom",
};

export function script(access: Access, lua: string): Script {
  const source = `${SHEBANGS[access]}\n${lua}`;
  return { source, sha: sha1(source) };
}

export function sha1(text: string | Buffer): string {
  return hash("sha1", text);
}

/** Lua that defines `now_ms()`: Redis's clock, the one that all hosts share. It is read once for each script. */
export const NOW_MS = `
local clock
local function now_ms()
  clock = clock or redis.call('TIME')
  return clock[1] * 1000 + math.floor(clock[2] / 1000)
end`;
