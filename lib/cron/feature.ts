import type { Client } from "../client/client.js";
import type { Feature, Worker } from "../job/feature.js";
import { logger } from "../logging/logger.js";
import { definedSchedules, type Plan } from "./schedule.js";
import { LOOK_MS, Ticker } from "./ticker.js";

export const schedules: Feature = {
  async start(worker) {
    const tickers = [...plansByClient(worker)].map(([client, plans]) => new Ticker(client, worker.identity, plans));
    if (tickers.length === 0) return undefined;
    await Promise.all(tickers.map((ticker) => ticker.announce()));
    for (const ticker of tickers) worker.every("firing cron schedules", LOOK_MS, () => ticker.turn());
    return {
      async stop() {
        await Promise.all(tickers.map((ticker) => ticker.withdraw()));
      },
    };
  },
};

/** A tick commits with its push, so a schedule's state lives in the Redis that its job goes to. */
function plansByClient(worker: Worker): Map<Client, Plan[]> {
  const plans = [...worker.registry.extras].filter((extra): extra is Plan => extra.kind === "cron");
  const ids = new Set(plans.map(({ description }) => description.id));
  // Whoever calls startServer lists its jobs, and may well leave some out.
  for (const { id, name, expression } of worker.isEmbedded ? [] : definedSchedules.values()) {
    if (!ids.has(id)) logger.warn({ schedule: name, expression }, "a schedule is not exported, so it will not fire");
  }
  const groups = new Map<Client, Plan[]>();
  for (const plan of plans) {
    const { name, expression } = plan.description;
    logger.info({ schedule: name, expression, next: new Date(plan.timetable.after(Date.now())) }, "scheduled");
    const client = plan.handle.options.client ?? worker.client;
    if (!groups.get(client)?.push(plan)) groups.set(client, [plan]);
  }
  return groups;
}
