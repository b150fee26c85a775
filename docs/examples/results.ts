import assert from "node:assert/strict";
import { currentJob, defineJob, JobCancelledError, JobFailedError, reportProgress } from "ts-sidekiq";
import { startServer } from "ts-sidekiq/server";

const Parse = defineJob("Parse", async (input: { id: number }) => `text ${input.id}`);

const Render = defineJob("Render", async (pages: number) => {
  for (let page = 1; page <= pages; page++) {
    currentJob()!.signal.throwIfAborted();
    reportProgress({ page, pages });
  }
  return Buffer.from("%PDF");
});

const Charge = defineJob("Charge", () => Promise.reject(Object.assign(new Error("declined"), { code: "card" })), {
  retry: 0,
});

const server = await startServer({ jobs: [Parse, Render, Charge] });

const text = await Parse.dispatch({ id: 1 }).wait("30s");

const run = await Render.dispatch(3); // keep run.jid
const pdf = await Render.attach(run.jid).wait(); // in any process

const texts = await Parse.dispatchBulk([[{ id: 2 }], [{ id: 3 }]]).wait();

const { state, progress } = await run.status(); // "done", { page: 3, pages: 3 }

assert.deepEqual(
  [text, String(pdf), texts, state, progress],
  ["text 1", "%PDF", ["text 2", "text 3"], "done", { page: 3, pages: 3 }],
);

let reason: unknown;
try {
  await Charge.dispatch().wait();
} catch (error) {
  if (!(error instanceof JobFailedError)) throw error;
  reason = error.code; // also its name, message, stack, cause and jid
}
assert.equal(reason, "card");

const later = await Render.dispatchIn("1h", 3);
await later.cancel();
await assert.rejects(later.wait(), JobCancelledError);

await server.stop();
