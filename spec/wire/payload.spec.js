import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { fieldToken } from "#lib/wire/edit.js";
import { newJid } from "#lib/wire/jid.js";
import { decodePayload, encodePayload, stampEnqueued } from "#lib/wire/payload.js";
import { readTimestamp, unitOf } from "#lib/wire/timestamps.js";
import { fixture } from "../support/files.js";

const NOW = 1_760_000_000_000;
const JOB = { class: "A", args: [], jid: "1", queue: "default" };
const decode = (text) => decodePayload(Buffer.from(text));

describe("a payload", () => {
  it("keeps the fraction of a whole second, which Sidekiq 8 would otherwise read as 1970", () => {
    assert.match(
      encodePayload(JOB, NOW, "seconds", false),
      /"created_at":1760000000\.0+,"enqueued_at":1760000000\.0+}$/,
    );
    assert.match(
      encodePayload(JOB, NOW, "milliseconds", false),
      /"created_at":1760000000000,"enqueued_at":1760000000000}$/,
    );
  });

  it("has neither at nor enqueued_at while it is scheduled", () => {
    for (const job of [JOB, { ...JOB, at: 5, enqueued_at: 5 }]) {
      assert.deepEqual(JSON.parse(encodePayload(job, NOW, "seconds", true)), { ...JOB, created_at: NOW / 1000 });
    }
  });

  it("keeps a created_at that it is given, in a form that Ruby reads", () => {
    const text = encodePayload({ ...JOB, created_at: "2025-01-01T00:00:00Z" }, NOW, "seconds", false);
    assert.equal(fieldToken(text, "created_at"), "1735689600.000");
  });

  it("is given the jid and queue that it lacks", () => {
    const { job, text } = decode('{"class":"A","args":[1.0],"queue":null}');
    assert.match(job.jid, /^[0-9a-f]{24}$/);
    assert.equal(text, `{"class":"A","args":[1.0],"queue":"default","jid":"${job.jid}"}`);
  });

  it("is unreadable if it is no job, and the message does not quote it", () => {
    const texts = ["{secret", "null", "[]", '"secret"', '{"class":"A"}', '{"class":1,"args":["secret"]}'];
    for (const bytes of [...texts, Buffer.from('{"class":"A","args":["\xFF"]}', "latin1")]) {
      assert.throws(() => decode(bytes), {
        name: "UnreadablePayloadError",
        message: /^The payload is not (?!.*secret)/,
      });
    }
  });

  it("has timestamps that are read by their size, or from text", () => {
    const readable = [NOW, NOW / 1000, "1760000000.0", new Date(NOW).toISOString()];
    assert.deepEqual(readable.map(readTimestamp), [NOW, NOW, NOW, NOW]);
    for (const value of [undefined, null, "soon", -1, 1e300, {}]) assert.equal(readTimestamp(value), undefined);
  });

  it("gets a jid of its own", () => {
    const jids = Array.from({ length: 5_000 }, newJid);
    assert.equal(new Set(jids.filter((jid) => /^[0-9a-f]{24}$/.test(jid))).size, 5_000);
  });
});

for (const [version, unit] of [
  ["6.4.1", "seconds"],
  ["7.3.10", "seconds"],
  ["8.1.7", "milliseconds"],
]) {
  describe(`the payloads that Sidekiq ${version} wrote`, () => {
    const capture = JSON.parse(readFileSync(fixture(`captures/sidekiq-${version}.json`), "utf8"));
    const texts = Object.entries(capture)
      .filter(([key]) => /^(queue:.*|schedule|retry|dead)$/.test(key))
      .flatMap(([, { value }]) => value.map((entry) => entry.value ?? entry));

    it("are read exactly", () => {
      const { job } = decode(texts.find((text) => text.includes("Decoy")));
      assert.equal(job.class, "PlainJob");
      assert.deepEqual(job.args.slice(0, 8), [9007199254740993n, 1, -0.5, 1e21, [], {}, null, true]);
      assert.equal(unitOf(job), unit);
      assert.equal(new Date(readTimestamp(job.created_at)).getUTCFullYear(), 2027);
    });

    it("change only in enqueued_at as they enter a queue, and keep their unit", () => {
      assert.ok(texts.length > 8);
      const stamp = `,"enqueued_at":${unit === "seconds" ? "1760000000.000" : NOW}`;
      for (const text of texts) {
        const stamped = stampEnqueued(decode(text), NOW);
        assert.ok(stamped.includes(stamp), stamped);
        assert.equal(stamped.replace(stamp, ""), text.replace(/,"enqueued_at":[\d.]+/, ""));
      }
    });
  });
}
