import assert from "node:assert/strict";
import { once } from "node:events";
import { Worker } from "node:worker_threads";
import { Turnstile } from "#lib/server/turnstile.js";

describe("Turnstile", () => {
  it("seizes the offered slots only after none has started for a while", () => {
    const worker = new Turnstile();
    const thread = new Turnstile(worker.memory);
    const first = 2 ** 40;
    worker.offer(first + 5, 100);
    assert.ok(worker.pass(first));
    assert.equal(thread.seizeIfStalled(0), undefined);
    assert.ok(worker.pass(first + 1));
    assert.equal(thread.seizeIfStalled(100), undefined);
    assert.deepEqual(thread.seizeIfStalled(200), [first + 2, first + 5]);
    assert.equal(thread.seizeIfStalled(900), undefined);
    assert.deepEqual(
      [2, 4, 5].map((slot) => worker.pass(first + slot)),
      [false, false, true],
    );
  });

  it("never lets a slot both start and be seized, with the two threads racing", async () => {
    const [turnstile, wanted] = [new Turnstile(), 200];
    const thread = new Worker(
      `const { parentPort, workerData: { url, memory, wanted } } = require("node:worker_threads");
      import(url).then(({ Turnstile }) => {
        const [turnstile, ranges] = [new Turnstile(memory), []];
        for (let now = 0; ranges.length < wanted; now += 100) {
          const range = turnstile.seizeIfStalled(now);
          if (range) ranges.push(range);
        }
        parentPort.postMessage(ranges);
      });`,
      {
        eval: true,
        workerData: { url: import.meta.resolve("#lib/server/turnstile.js"), memory: turnstile.memory, wanted },
      },
    );
    let ranges;
    const done = once(thread, "message").then(([found]) => (ranges = found));
    const refused = [];
    for (let slot = 0; !ranges; slot++) {
      turnstile.offer(slot + 1, 100);
      if (slot % 1_000 === 0) await new Promise(setImmediate);
      if (!turnstile.pass(slot)) refused.push(slot);
    }
    await done;
    assert.deepEqual(
      refused,
      ranges.flatMap(([from, to]) => Array.from({ length: to - from }, (_, index) => from + index)),
    );
  });
});
