import assert from "node:assert/strict";
import { close, push, pushBulk } from "ts-sidekiq";
import { DeadSet, ProcessSet, Queue, RetrySet, ScheduledSet, Stats } from "ts-sidekiq/api";

await pushBulk({ class: "Export", queue: "low", args: [[1], [2], [3]] });
await push({ class: "Remind", args: ["ann"], at: new Date(Date.now() + 60_000) });

const { processed, failed, enqueued, queues } = await Stats.fetch();
const lastWeek = await Stats.history(7); // [{ date, processed, failed }], today last

assert.deepEqual([processed, failed, enqueued, queues.length, lastWeek.length], [0, 0, 3, 1, 7]);

const queue = new Queue("low");
await queue.pause();
for await (const job of queue) {
  if (job.klass === "Export" && job.args[0] === 2) await job.delete();
}
await queue.unpause();

assert.equal(await queue.size(), 2);

for await (const entry of new ScheduledSet().scan({ class: "Remind" })) {
  await entry.reschedule(new Date(entry.at.getTime() + 3_600_000));
}

assert.equal(await new ScheduledSet().killAll(), 1);

await new RetrySet().killAll({ class: "Import", error: "ParseError" });
const retried = await new DeadSet().retryAll("ann");

assert.equal(retried, 1);

const { entries, scanned, total, next } = await queue.search("Export", { within: "200ms" });

assert.deepEqual([entries.length, scanned, total, next], [2, 2, 2, undefined]);

for await (const worker of new ProcessSet()) {
  if (worker.tag === "old-release") await worker.quiet();
}

await close();
