import assert from "node:assert/strict";
import { EventEmitter } from "node:events";
import { answerProbes } from "#lib/server/probes/answers.js";
import { serveProbes } from "#lib/server/probes/http.js";
import { Subject } from "#lib/server/probes/subject.js";
import { newHealthPort } from "../faults/fleet.js";
import { onCleanup } from "../support/cleanup.js";
import { HOST } from "../support/port.js";

const sum = (parts) => parts.reduce((total, part) => total + part, 0);

function workerCounting(count) {
  const wire = new EventEmitter();
  const end = (from, to) => ({
    send: (message) => worker.isBlocked || wire.emit(to, structuredClone(message)),
    listen: (hear) => wire.on(from, hear),
  });
  const worker = new Subject(end("up", "down"), count);
  const page = {
    collect: () => count,
    keep: sum,
    render: (parts) => ({ type: "text/plain", body: String(sum(parts)) }),
  };
  answerProbes(
    end("down", "up"),
    () => ({}),
    () => [{ pages: { "/count": page } }],
  );
  return worker;
}

describe("a plugin's page on the health port", () => {
  it("adds up every worker's part, and does not fall when one is blocked or replaced", async () => {
    const health = await newHealthPort();
    let workers = [workerCounting(1), workerCounting(20)];
    const server = await serveProbes({ port: health.port, host: HOST }, () => workers);
    onCleanup(() => server.close());
    const count = async () => (await health.get("/count?x=1")).text;
    assert.equal(await count(), "21");

    workers[1].isBlocked = true;
    assert.equal(await count(), "21");

    workers = [workers[0], workerCounting(300)];
    assert.deepEqual(await Promise.all([count(), count()]), ["321", "321"]);
    workers = [];
    assert.equal((await health.get("/count")).status, 503);
  });
});
