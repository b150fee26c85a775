import assert from "node:assert/strict";
import { pino } from "pino";
import { configure, defineJob, logContextMixin, logger, withLogContext } from "ts-sidekiq";
import { startServer } from "ts-sidekiq/server";

const lines: Record<string, unknown>[] = [];
const destination = { write: (line: string) => lines.push(JSON.parse(line)) };

const log = pino({ level: "debug", mixin: logContextMixin }, destination);
configure({ logger: log });

const Render = defineJob("Render", (id: number) => {
  logger.info({ id }, "rendering");
});

await withLogContext({ request_id: "r-1", user_id: 7 }, async () => {
  logger.info("order placed");
  await Render.performAsync(42);
});

const server = await startServer({ jobs: [Render], concurrency: 1 });
await Render.dispatch(43).wait("10s");
await server.stop();

assert.deepEqual(
  lines.filter((line) => line.request_id === "r-1" && line.user_id === 7).map((line) => line.msg),
  ["order placed", "queued for later execution", "start", "rendering", "done"],
);
