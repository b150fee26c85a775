// Interleavings that real processes would meet only by luck, each played out step by step against a real Redis.
import assert from "node:assert/strict";
import { Connection } from "#lib/redis/connection.js";
import { handBack } from "#lib/redis/hand-back.js";
import { beat } from "#lib/redis/heartbeat.js";
import { beginRuns } from "#lib/redis/iterable/state.js";
import { renewLease } from "#lib/redis/lease.js";
import { putBack, toRetry } from "#lib/redis/moves.js";
import { resolveSettings } from "#lib/redis/settings.js";
import { Ledger, NO_DEMAND } from "#lib/server/ledger.js";
import { leftovers } from "../faults/fleet.js";
import { onCleanup } from "../support/cleanup.js";
import { useRedis } from "../support/redis.js";
import { captureLogs } from "../support/server.js";

const MEMBER = { queues: ["q"], classes: [], leaseMs: 60_000 };
const LONG_AFTER = Number.MAX_SAFE_INTEGER;
const demand = (count) => ({ count, queues: [{ name: "q", share: count }] });
const texts = (claims) => [...claims].map(({ bytes }) => bytes.toString());
const returned = (claim) => ({ claim, tally: "none", move: putBack });
const failed = (claim) => ({ claim, tally: "failed", move: toRetry(claim.bytes, 1) });

describe("Ledger", () => {
  const redis = useRedis();
  const queued = async () => (await redis.client.lRange("queue:q", 0, -1)).toReversed();
  let connection, wire, owner, claims;

  /** The owner's way to Redis, on which the next call can be lost or be held up. */
  function faultyWire() {
    const once = (run) => {
      faulty.run = (...call) => {
        faulty.run = healthy;
        return run(() => healthy(...call));
      };
    };
    const healthy = (...call) => connection.run(...call);
    const lost = () => Promise.reject(new Error("lost"));
    const faulty = {
      run: healthy,
      loseReply: () => once((send) => send().then(lost)),
      delayRequest: () => once((send) => ((faulty.deliver = send), lost())),
    };
    return faulty;
  }

  async function takeOver(name) {
    const rescuer = new Ledger(connection, "owner", name);
    for (const claim of (await rescuer.takeOver(LONG_AFTER)).toReversed()) rescuer.record(returned(claim));
    return rescuer;
  }

  beforeEach(async () => {
    captureLogs();
    connection = new Connection(resolveSettings({ url: redis.url }));
    onCleanup(() => connection.close());
    await redis.client.lPush("queue:q", ["a", "b", "c", "d"]);
    owner = new Ledger((wire = faultyWire()), "owner");
    await owner.join(MEMBER, () => []);
    ({ claims } = await owner.exchange(demand(2)));
  });

  it("finds what a fetch with no reply took, and writes its outcomes once", async () => {
    let commits = 0;
    owner.record(failed(claims[0]), () => commits++);
    wire.loseReply();
    await assert.rejects(owner.exchange(demand(1)));
    const { found, lost } = await owner.join(MEMBER, () => [claims[1]]);
    await owner.exchange(NO_DEMAND);
    assert.deepEqual([texts(found), lost.size, commits], [["c"], 0, 1]);
    assert.equal(await redis.client.get("stat:failed"), "1");
  });

  it("turns away a fetch that arrives after the worker has given up on it", async () => {
    wire.delayRequest();
    await assert.rejects(owner.exchange(demand(2)));
    await owner.join(MEMBER, () => claims);
    await wire.deliver();
    assert.deepEqual(await queued(), ["c", "d"]);
  });

  it("loses nothing to a join that arrives late", async () => {
    wire.delayRequest();
    await assert.rejects(owner.join(MEMBER, () => claims));
    await owner.join(MEMBER, () => claims);
    owner.record(failed(claims[0]));
    wire.loseReply();
    await assert.rejects(owner.exchange(NO_DEMAND));
    await assert.rejects(wire.deliver(), /overtaken/);
    const { found, lost } = await owner.join(MEMBER, () => [claims[1]]);
    await owner.exchange(NO_DEMAND);
    assert.deepEqual([found, lost.size], [[], 0]);
    assert.equal(await redis.client.get("stat:failed"), "1");
  });

  it("learns that it was given up, even if the reply that said so was lost", async () => {
    assert.ok(await (await takeOver("rescuer")).close());
    owner.record(failed(claims[0]), () => assert.fail("a forfeited outcome was committed"));
    assert.equal(await owner.exchange(NO_DEMAND), undefined);
    wire.loseReply();
    await assert.rejects(owner.join(MEMBER, () => [claims[1]]));

    const { lost } = await owner.join(MEMBER, () => [claims[1]]);
    assert.deepEqual(new Set(texts(lost)), new Set(["a", "b"]));
    assert.ok(await owner.close());
    assert.deepEqual([await queued(), await leftovers(redis)], [["a", "b", "c", "d"], ["queue:q"]]);
  });

  it("writes its jobs again to a Redis that has gone back in time, even if the reply that said so was lost", async () => {
    const key = "ts-sidekiq:in-flight:owner";
    await redis.client.copy(key, "earlier");
    const later = await owner.exchange(demand(1));
    await redis.client.rename("earlier", key);
    const known = () => [...claims, ...later.claims];
    wire.loseReply();
    await assert.rejects(owner.join(MEMBER, known));

    assert.equal((await owner.join(MEMBER, known)).lost.size, 0);
    owner.record(failed(later.claims[0]));
    await owner.flush();
    assert.deepEqual(await redis.client.zRange("retry", 0, -1), ["c"]);
  });

  it("keeps its jobs if it is back before the recovery has moved them", async () => {
    const rescuer = await takeOver("rescuer");
    assert.equal((await owner.join(MEMBER, () => claims)).lost.size, 0);
    assert.equal(await rescuer.close(), false);
    assert.deepEqual(await queued(), ["c", "d"]);
  });

  it("is recovered once by two workers at once, or by one after another that died", async () => {
    const [first, second] = [await takeOver("first"), await takeOver("second")];
    assert.deepEqual([await first.close(), await second.flush()], [false, true]);
    assert.ok(await (await takeOver("third")).close());
    assert.deepEqual([await queued(), await leftovers(redis)], [["a", "b", "c", "d"], ["queue:q"]]);
  });

  it("is not recovered on old news, if it has renewed its lease since", async () => {
    const { now } = await renewLease(connection, "owner", 60_000);
    assert.equal(await new Ledger(connection, "owner", "rescuer").takeOver(now), undefined);
  });

  it("puts a job back once when the lease thread hands it back too, in either order", async () => {
    await handBack(connection, "owner", [claims[1].number, claims[1].number + 1]);
    for (const claim of claims.toReversed()) owner.record(returned(claim));
    const again = await owner.exchange(demand(1));
    await handBack(connection, "owner", [claims[0].number, claims[1].number + 1]);
    assert.deepEqual([texts(again.claims), await queued()], [["a"], ["b", "c", "d"]]);
  });

  it("keeps a job whose next place cannot take it, and writes the other outcomes", async () => {
    await redis.client.set("retry", "not a sorted set");
    owner.record(failed(claims[0]));
    owner.record(returned(claims[1]));
    assert.equal(await owner.close(), false);
    assert.deepEqual([texts((await owner.join(MEMBER, () => [])).found), await queued()], [["a"], ["b", "c", "d"]]);
  });

  it("begins no iteration for a worker that was given up, which would take the cursor from the job's new run", async () => {
    const begin = () => beginRuns(connection, "owner", [{ jid: "j", slot: claims[0].slot }]);
    assert.equal((await begin())[0].executions, 1);
    await (await takeOver("rescuer")).close();
    assert.deepEqual(await begin(), [undefined]);
    assert.equal(await redis.client.hGet("it-j", "ex"), "1");
  });

  it("leaves no heartbeat behind, not even one that arrives late", async () => {
    const heartbeat = () => beat(connection, "owner", { status: { busy: "1" }, work: [["0", "{}"]] });
    await heartbeat();
    assert.ok((await leftovers(redis)).includes("processes"));
    await (await takeOver("rescuer")).close();
    await heartbeat();
    assert.deepEqual(await leftovers(redis), ["queue:q"]);
  });
});
