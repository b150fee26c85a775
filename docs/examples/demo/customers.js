// Keeps the demo's shop busy, in waves.
import { setTimeout as sleep } from "node:timers/promises";
import { createClient } from "redis";
import { interaction, logger, push, pushBulk } from "ts-sidekiq";

const DAY_MS = 86_400_000;
const upTo = (most) => Math.floor(Math.random() * most);
const oneOf = (...choices) => choices[upTo(choices.length)];
const sku = () => `${oneOf("MUG", "TEE", "CAP", "BAG")}-${100 + upTo(900)}`;

/** A new Redis has no past, so the history chart is given one. */
async function makeUpHistory() {
  const redis = await createClient({ socket: { path: new URL(process.env.REDIS_URL).pathname } }).connect();
  for (let daysAgo = 0; daysAgo < 90; daysAgo++) {
    const day = new Date(Date.now() - daysAgo * DAY_MS);
    const processed = Math.round((day.getUTCDay() % 6 ? 1 : 0.55) * (52_000 - daysAgo * 300 + upTo(9_000)));
    const failed = Math.round(processed * (daysAgo % 17 === 9 ? 0.11 : 0.015));
    for (const [name, count] of Object.entries({ processed, failed })) {
      await redis.incrBy(`stat:${name}:${day.toISOString().slice(0, 10)}`, count);
      await redis.incrBy(`stat:${name}`, count);
    }
  }
  await redis.close();
}

function checkOut(orderId) {
  const to = { email: `customer${orderId % 500}@example.com` };
  return interaction("POST /orders", { user: to.email, orderId }, async () => {
    await sleep(15 + upTo(60));
    const items = Array.from({ length: 1 + upTo(3) }, () => ({ sku: sku(), quantity: 1 + upTo(4) }));
    await push({ class: "ReserveStock", queue: "critical", args: [orderId, items], backtrace: true });
    await push({ class: "SendEmail", queue: "mail", args: ["ordered", to] });
    await push({ class: "SendEmail", queue: "mail", args: ["review", to], at: new Date(Date.now() + 600_000) });
  });
}

function closeAccounts(first) {
  const region = oneOf("north", "south", "east", "west");
  return interaction("closeAccounts", { user: "accounting", region }, () =>
    push({ class: "CloseAccounts", queue: "reports", args: [region, first] }),
  );
}

await makeUpHistory();
await push({ class: "RecountStock", queue: "reports", args: [900] });
logger.info("ready");
for (let tick = 0; ; tick++) {
  const wave = 1 + Math.sin(tick / 9) * 0.6 + Math.sin(tick / 4) * 0.3;
  await checkOut(10_000 + tick);
  await pushBulk({ class: "IndexProduct", args: Array.from({ length: 1 + Math.round(wave * 25) }, () => [sku()]) });
  if (tick % 25 === 0) await closeAccounts(300 + tick);
  await sleep(600);
}
