import { newJid } from "../../wire/jid.js";
import type { Connection } from "../connection.js";
import { Arguments, Carrier, type Effect } from "../effects.js";
import { sidekiq } from "../keys.js";
import { returnWaiting } from "../limits/waiting.js";
import { script } from "../script.js";
import { admin, CLEARING_SECONDS } from "./keys.js";
import { walk, type Collection } from "./walk.js";

const DETACH = script(
  "moves",
  `local key, aside, queue = unpack(ARGV)
  if queue then redis.call('SREM', '${sidekiq.queues}', queue) end
  if redis.call('EXISTS', key) == 0 then return end
  redis.call('RENAME', key, aside)
  redis.call('EXPIRE', aside, ${CLEARING_SECONDS})`,
);

const APPLY = new Carrier(
  "moves",
  `local queue = take()
  while cursor < #ARGV do
    local job = { queue = queue ~= '' and queue or nil, payload = take() }
    apply_all(take_effects(), job)
  end
  return true`,
);

/**
 * Empties a queue or a set at once, by renaming it, so that no worker takes another job from it. What it held is
 * then read in short steps for the sake of its effects. Says how many entries there were.
 */
export async function clear(
  connection: Connection,
  { key, order, queue }: Collection & { readonly queue?: string },
  effectsFor: (entry: Buffer) => readonly Effect[] | undefined,
): Promise<number> {
  const aside = admin.clearing(newJid());
  await connection.run(DETACH, queue === undefined ? [key, aside] : [key, aside, queue]);
  if (queue !== undefined) await returnWaiting(connection, queue, aside);

  let count = 0;
  for await (const { rows } of walk(connection, { key: aside, order })) {
    const args = new Arguments().add(queue ?? "");
    for (const { bytes } of rows) {
      const effects = effectsFor(bytes);
      if (effects?.length) args.add(bytes).addEffects(effects);
    }
    if (args.routines.size > 0) await APPLY.run(connection, args);
    count += rows.length;
  }
  await connection.call(["UNLINK", aside]);
  return count;
}
