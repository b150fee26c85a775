import assert from "node:assert/strict";
import { appendFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { currentInteraction, defineJob, interaction, push, withLogContext } from "ts-sidekiq";
import { toReadable } from "#lib/logging/readable.js";
import { reaches, tasksOf } from "../interactions/support.js";
import { tempDir } from "../support/files.js";
import { useRedis } from "../support/redis.js";
import { startSidekiq } from "../support/ruby.js";
import { captureLogs, serve } from "../support/server.js";
import { runCli } from "../support/worker.js";

const at = (second) => new Date(Date.UTC(2030, 0, 1, 23, 59, 50 + second));
const ours = (second, fields) => JSON.stringify({ level: 30, time: at(second).getTime(), ...fields });
const linesOf = (text) => text.split("\n").filter(Boolean);

describe("ts-sidekiq trace", () => {
  const redis = useRedis();

  async function trace(id, files = {}, { flags = [], ...options } = {}) {
    const dir = await tempDir();
    for (const [name, lines] of Object.entries(files))
      await writeFile(join(dir, name), Array.isArray(lines) ? lines.join("\n") : lines);
    const paths = Object.keys(files).map((name) => join(dir, name));
    const result = await runCli(redis, ["trace", id, ...paths, ...flags], { env: { TZ: "UTC" }, ...options });
    return { code: result.code, stderr: result.stderr, lines: linesOf(result.stdout) };
  }

  describe("with a stored interaction", () => {
    const Child = defineJob("Child", () => Promise.reject(new Error("no\n\u001b[2Jway")), { retry: 0 });
    const Parent = defineJob("Parent", () => Child.performAsync());
    const run = (action) =>
      withLogContext({ request_id: "r-1" }, () =>
        interaction("checkout", { user: "ann" }, () => action().then(() => currentInteraction().key)),
      );

    it("prints the tree under a request id or a jid", async () => {
      await serve({ jobs: [Parent, Child] });
      const key = await run(() => Parent.performBulk([[], []]));
      await reaches(key, { done: 2, dead: 2 });
      const jids = (await tasksOf(key)).map(({ jid }) => jid);
      const [whole, part, dead] = await Promise.all([
        trace("r-1"),
        trace(jids[2]),
        trace(key, {}, { flags: ["--state", "dead"] }),
      ]);

      assert.match(whole.lines[0], /^checkout {2}by ann {2}done {2}in /);
      assert.equal(whole.lines[2], "4 jobs: 2 done, 2 dead");
      assert.match(whole.lines[3], new RegExp(`^- Parent {2}${jids[0]} {2}done {2}queue=default {2}\\+\\S+ {2}took `));
      assert.match(whole.lines[4], /^ {2}- Child .* dead .* Error: no\\n\\x1b\[2Jway$/);
      assert.deepEqual([whole.code, whole.lines.length, part.lines.slice(3)], [0, 7, whole.lines.slice(5)]);
      assert.deepEqual(dead.lines.slice(3), [whole.lines[4].trim(), whole.lines[6].trim()]);
    });

    it("finds the lines of a Ruby worker that knows nothing of requests", async () => {
      const dir = await tempDir({ "jobs.rb": "class Mail; include Sidekiq::Worker; def perform = nil; end" });
      const logs = captureLogs();
      const Order = defineJob("Order", () => push({ class: "Mail", args: [], queue: "ruby" }));
      await serve({ jobs: [Order] });
      await push({ class: "Mail", args: [], queue: "ruby" });
      await reaches(await run(() => Order.performAsync()), { done: 1, total: 2 });
      const sidekiq = await startSidekiq(redis, { file: join(dir, "jobs.rb"), queues: ["ruby"] });
      await sidekiq.waitForLogs({ msg: "done" }, 2);

      const files = { "ruby.log": sidekiq.output, "node.log": logs.map((log) => JSON.stringify(log)) };
      const { lines } = await trace("r-1", files, { flags: ["--no-tree"] });
      const told = lines.map((line) => JSON.parse(line)).map((log) => `${log.class ?? log.ctx.class} ${log.msg}`);
      assert.deepEqual(told, ["Order start", "Order done", "Mail start", "Mail done"]);
    });
  });

  describe("from logs alone", () => {
    const iso = (second) => at(second).toISOString();
    const readable = (clock, fields) =>
      toReadable({ level: 30, ...fields })
        .replace(/\d\d:\d\d:\d\d\.\d+/, clock)
        .trimEnd();

    it("merges every format by time, and takes no line that only looks related", async () => {
      const wanted = [
        `I, [${iso(0).slice(0, -1)}000 #7]  INFO -- : [shop] [r-1] Started POST "/orders"`,
        ours(1, { request_id: "r-1", job_id: "a", msg: "queued for later execution" }),
        `${iso(2)} pid=1 tid=x class=Mail jid=a INFO: start`,
        `pid=1 tid=x class=Mail jid=a elapsed=0.1 INFO: done`,
        `worker-1  | ${JSON.stringify({ ts: iso(3), pid: 2, tid: "y", lvl: "INFO", msg: "start", ctx: { jid: "b", request_id: "r-1" } })}`,
        `INFO  ${iso(4)} pid=3 tid=z jid=c class=A::B request_id=r-1: start`,
        `${iso(5)} app[worker.1]: INFO  pid=3 tid=z jid=c class=A::B request_id=r-1 elapsed=0.1: done`,
        ours(9, { request_id: "r-1", msg: "before midnight" }),
        readable("00:00:01.000", { msg: "fail", request_id: "r-1", jid: "d" }),
        "    Error: boom",
        ours(12, { request_id: "r-1", msg: "last" }),
      ].map((line) => line.replaceAll(/\p{Cc}\[\d+m/gu, ""));
      const files = {
        "rails.log": [wanted[0], `[r-10] Started GET "/r-1"`],
        "node.log": [
          wanted[10],
          wanted[1],
          ours(2, { request_id: "r-10", msg: "jid=a request_id=r-1" }),
          "{oops r-1",
          wanted[7],
        ],
        "six.log": `\uFEFF${[wanted[2], wanted[3], `${iso(2)} pid=1 tid=x class=Mail jid=q INFO: saw jid=a`].join("\r\n")}\r\n`,
        "json.log.gz": gzipSync(wanted[4]),
        "eight.log": [
          wanted[5].replace("INFO ", "\u001b[1;34mINFO \u001b[0m"),
          wanted[6],
          `INFO ${iso(6)} pid=3 tid=z jid=q: saw request_id=r-1 INFO: x`,
        ],
        "terminal.log": [wanted[8], wanted[9], readable("00:00:02.000", { msg: "fail", jid: "q" }), "    Error: other"],
      };
      assert.deepEqual(await trace("r-1", files), { code: 0, stderr: "", lines: wanted });
    });

    it("keeps the error that Sidekiq logs after a failure, without a jid", async () => {
      const line = (tid, rest) => `${iso(0)} pid=1 tid=${tid} ${rest}`;
      const wanted = [
        line("x", "jid=a INFO: fail"),
        line("x", "WARN: ArgumentError: boom"),
        "raise ArgumentError",
        "app.rb:3:in `perform'",
      ];
      const log = [
        wanted[0],
        line("y", "WARN: another thread"),
        ...wanted.slice(1),
        line("x", "jid=q INFO: start"),
        line("x", "WARN: later"),
      ];
      assert.deepEqual((await trace("a", { log })).lines, wanted);
    });

    it("follows a jid's descendants back and forth between files", async () => {
      const chain = Array.from({ length: 2_000 }, (_, n) =>
        ours(n, { jid: `j${n}`, parent_jid: `j${n - 1}`, msg: "start" }),
      );
      const files = { even: chain.filter((_, n) => n % 2 === 0), odd: chain.filter((_, n) => n % 2 === 1) };
      assert.deepEqual((await trace("j5", files)).lines, chain.slice(5));
    });

    it("takes an id as text, whatever it holds", async () => {
      const id = 'r "1" (.*é';
      const log = [
        ours(0, { request_id: id }),
        readable("23:59:51.000", { request_id: id }),
        ours(2, { request_id: "r" }),
      ];
      assert.equal((await trace(id, { log })).lines.length, 2);
    });

    it("reads a pipe, and goes on without Redis", async () => {
      await redis.stop();
      const line = ours(0, { jid: "a" });
      const { code, lines, stderr } = await trace(
        "a",
        {},
        { flags: ["-"], input: `${line}\n${ours(1, { jid: "b" })}\n` },
      );
      assert.deepEqual([code, lines], [0, [line]]);
      assert.match(stderr, /going by the logs alone. Cannot connect to Redis/);
    });

    it("reads a file far larger than its memory", async () => {
      const path = join(await tempDir(), "large.log");
      const noise = `${ours(1, { jid: "other", msg: "x".repeat(200) })}\n`.repeat(8_000);
      for (let part = 0; part < 60; part++) await appendFile(path, `${noise}${ours(part, { request_id: "r-1" })}\n`);
      await appendFile(path, "x".repeat(80_000_000));
      const { lines } = await trace("r-1", {}, { flags: [path], env: { NODE_OPTIONS: "--max-old-space-size=48" } });
      assert.equal(lines.length, 60);
    });
  });

  it("says what it could not find or read", async () => {
    const dir = await tempDir({ "broken.gz": "not gzip" });
    const cases = [
      [[], /No interaction has the request id or jid "r-1"/],
      [["/dev/null"], /No interaction and no log line/],
      [[join(dir, "missing.log")], /Cannot read \S+missing.log: there is no such file/],
      [[dir], /it is a folder/],
      [[join(dir, "broken.gz")], /Cannot read \S+broken.gz: incorrect header check/],
    ];
    for (const [flags, message] of cases) {
      const { code, stderr } = await trace("r-1", {}, { flags });
      assert.match(stderr, message);
      assert.equal(code, 1);
    }
  });
});
