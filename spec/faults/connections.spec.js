import assert from "node:assert/strict";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:net";
import { join } from "node:path";
import { inspect } from "node:util";
import { configure, remoteJob } from "ts-sidekiq";
import { onCleanup } from "../support/cleanup.js";
import { tempDir } from "../support/files.js";
import { freePort, HOST } from "../support/port.js";
import { runProcess } from "../support/process.js";
import { startRedis, useRedis } from "../support/redis.js";
import { runCli } from "../support/worker.js";
import { clientOf, JOBS, outlastLeases, startMember, withRedisOptions } from "./fleet.js";

const PASSWORD = "p@ss/w:rd#é%";
const ENCODED = encodeURIComponent(PASSWORD);
const QUICK = { class: "Quick", args: [] };

/** Every connection that a worker makes is at work here: fetching, watching, scheduling and the lease. */
async function assertWorks(redis, options, workerOptions = withRedisOptions(options)) {
  const worker = await startMember(redis, [], workerOptions);
  const client = clientOf(options);
  await worker.waitForLog({ msg: "done", jid: await client.push(QUICK) });
  await worker.waitForLog({ msg: "done", jid: await client.push({ ...QUICK, at: new Date(Date.now() + 50) }) });
  assert.equal(await remoteJob("Partisan").set({ client }).dispatch("").wait("30s"), worker.pid);
  await outlastLeases(redis, worker, 0.2);
  assert.equal((await worker.stop()).code, 0);
  assert.deepEqual(
    worker.logs.filter(({ level }) => level > 30),
    [],
  );
  assertNoPassword(worker.output);
  return worker;
}

async function assertRefused(redis, options, pattern) {
  await assert.rejects(clientOf(options).push(QUICK), (error) => {
    assert.match(error.message, pattern);
    assert.deepEqual([error.mayHaveBeenPushed, error.cause.fault], [false, "misconfigured"]);
    assertNoPassword(inspect(error, { depth: Infinity }));
    return true;
  });
  await assertNoBoot(redis, options, pattern);
}

async function assertNoBoot(redis, options, pattern) {
  const { code, stderr, output } = await runCli(redis, JOBS, withRedisOptions(options));
  assert.equal(code, 1);
  assert.match(stderr, pattern);
  assert.equal(stderr.trim().split("\n").length, 1, stderr);
  assertNoPassword(output);
}

function assertNoPassword(text) {
  assert.ok(!text.includes(PASSWORD) && !text.includes(ENCODED), text);
}

describe("connecting", () => {
  const redis = useRedis();
  const at = (credentials, db = "") => `redis://${credentials}@${HOST}:${redis.port}/${db}`;

  it("works as a user whose ACL has no channels and no dangerous commands, in another db", async () => {
    await redis.client.sendCommand([
      "ACL",
      "SETUSER",
      "jobs",
      "on",
      `>${PASSWORD}`,
      "resetchannels",
      "+@all",
      "-@dangerous",
      "+info",
      "~*",
    ]);
    await redis.client.select(3);
    const worker = await assertWorks(redis, { url: at(`jobs:${ENCODED}`, 3) });
    assert.equal(worker.ready.db, 3);
    assert.deepEqual(await redis.client.sendCommand(["ACL", "LOG"]), []);
  });

  it("names a wrong or missing password, and a db that is not there", async () => {
    await redis.client.configSet("requirepass", "right");
    await assertRefused(redis, { url: at(`:${ENCODED}`) }, /WRONGPASS.*Check the user and password/);
    await assertRefused(redis, { url: redis.url }, /NOAUTH.*Check the user and password/);
    await assertRefused(redis, { url: at(":right", 99) }, /DB index is out of range.*Use a db number/);
  });

  it("follows REDIS_PROVIDER, to a unix socket with a password", async () => {
    const path = join(await tempDir(), "redis.sock");
    const server = await startRedis({
      args: ["--unixsocket", path, "--requirepass", PASSWORD],
      client: { password: PASSWORD },
    });
    const url = `unix://:${ENCODED}@${path}`;
    const worker = await assertWorks(server, { url }, { env: { REDIS_PROVIDER: "JOBS_URL", JOBS_URL: url } });
    assert.equal(worker.ready.redis, path);
  });

  it("refuses a URL that it cannot read, without quoting it", () => {
    for (const url of [
      `redis://:${PASSWORD}@${HOST}:1`,
      `redis://:a@b#c@${HOST}:1`,
      `redis://a:1?b@${HOST}:1`,
      `http://:${ENCODED}@${HOST}:1`,
      at(`:${ENCODED}`, "x"),
    ]) {
      assert.throws(
        () => configure({ redis: { url } }),
        (error) => (assertNoPassword(inspect(error)), /percent-encode the password/.test(error.message)),
      );
    }
  });

  it("names a certificate that it does not trust, and trusts one CA on every connection", async () => {
    const dir = await tempDir();
    const [key, cert, port] = [join(dir, "key.pem"), join(dir, "cert.pem"), await freePort()];
    const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -subj /CN=spec";
    const made = await runProcess("openssl", [
      ...request.split(" "),
      "-addext",
      `subjectAltName=IP:${HOST}`,
      "-keyout",
      key,
      "-out",
      cert,
    ]);
    assert.equal(made.code, 0, made.output);
    const server = await startRedis({
      args: ["--tls-port", String(port), "--tls-cert-file", cert, "--tls-key-file", key, "--tls-auth-clients", "no"],
    });

    const url = `rediss://${HOST}:${port}`;
    await assertRefused(server, { url }, /self.signed certificate.*redis\.tls\.ca/);
    await assertWorks(server, { url, tls: { ca: await readFile(cert, "utf8") } });
    await assert.rejects(clientOf({ url: `redis://${HOST}:${port}` }).push(QUICK), /was not pushed.*rediss:/);
    await assert.rejects(
      clientOf({ url: `rediss://${HOST}:${server.port}`, timeout: "1s" }).push(QUICK),
      /was not pushed.*redis:\/\//,
    );
  });
});

describe("a Redis that will not do", () => {
  it("is named at boot if it is part of a Cluster", async () => {
    const redis = await startRedis({ args: ["--cluster-enabled", "yes", "--cluster-port", String(await freePort())] });
    await assertRefused(redis, { url: redis.url }, /part of a Redis Cluster/);
  });

  it("is named at boot if it is a replica", async () => {
    const redis = await startRedis({ args: ["--replicaof", HOST, String(await freePort())] });
    await assertNoBoot(redis, {}, /It is not the primary/);
  });

  it("is named at boot if it is too old", async () => {
    const info = "redis_version:6.2.14\r\n";
    const old = createServer((socket) => {
      socket.on("error", () => {});
      socket.on("data", (bytes) => socket.write(bytes.includes("INFO") ? `$${info.length}\r\n${info}\r\n` : "+OK\r\n"));
    }).listen(0, HOST);
    onCleanup(() => old.close());
    await once(old, "listening");
    await assertNoBoot({ url: `redis://${HOST}:${old.address().port}` }, {}, /version 6\.2\.14, which is too old/);
  });

  it("is warned of at boot if it evicts", async () => {
    const worker = await startMember(await startRedis({ args: ["--maxmemory-policy", "allkeys-lru"] }));
    await worker.waitForLog({ level: 40, msg: /maxmemory-policy is allkeys-lru.*Set it to noeviction/ });
  });
});
