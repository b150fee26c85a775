import type { Connection } from "../connection.js";
import { fleet } from "../keys.js";
import type { Member } from "../membership.js";
import { NOW_MS, script } from "../script.js";

export interface Enrolled extends Member {
  readonly identity: string;
  /** Its lease has ended, and no worker has recovered it yet. */
  readonly isDead: boolean;
  /** How many jobs it holds. */
  readonly held: number;
}

export interface Roster {
  /** Redis's clock, in milliseconds. */
  readonly now: number;
  readonly workers: readonly Enrolled[];
}

const READ = script(
  "reads",
  `${NOW_MS}
  local now, leases, workers = now_ms(), redis.call('ZRANGE', '${fleet.leases}', 0, -1, 'WITHSCORES'), {}
  for index = 1, #leases, 2 do
    local identity = leases[index]
    local in_flight = '${fleet.inFlight("")}' .. identity
    local held = redis.call('HLEN', in_flight) - redis.call('HEXISTS', in_flight, 'turn')
    workers[#workers + 1] = { identity, tonumber(leases[index + 1]), held, redis.call('HGET', '${fleet.members}', identity) }
  end
  return { now, workers }`,
);

type Row = [identity: string, leaseEnd: number, held: number, member: string | null];

/** The Node workers that have a lease, which unlike a heartbeat says which classes each has. */
export async function readRoster(connection: Connection): Promise<Roster> {
  const [now, rows] = await connection.run<[number, Row[]]>(READ, []);
  const workers = rows.map(([identity, leaseEnd, held, member]) => {
    const { queues = [], classes = [] } = JSON.parse(member ?? "{}") as Partial<Member>;
    return { identity, queues, classes, held, isDead: leaseEnd <= now };
  });
  return { now, workers };
}
