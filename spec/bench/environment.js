// What the benchmark runs on: the peers' packages, a private Redis and the delaying proxy.
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { availableParallelism, cpus, totalmem, type } from "node:os";
import { join } from "node:path";
import { createClient } from "redis";
import { ROOT } from "../support/files.js";
import { spawnProcess } from "../support/process.js";
import { startRedis } from "../support/redis.js";
import { median, timed } from "./timing.js";
import { trial } from "./trial.js";

const PEERS_FOLDER = join(ROOT, "spec/bench/peers");
const manifest = (...folder) => JSON.parse(readFileSync(join(...folder, "package.json"), "utf8"));
const peerPackages = Object.keys(manifest(PEERS_FOLDER).dependencies).map((name) =>
  join(PEERS_FOLDER, "node_modules", name),
);

export function installPeers() {
  if (peerPackages.every((folder) => existsSync(folder))) return;
  console.error(`Installing the peers in ${PEERS_FOLDER}`);
  execFileSync("npm", ["ci", "--no-audit", "--no-fund"], { cwd: PEERS_FOLDER, stdio: ["ignore", 2, 2] });
}

export async function startServers() {
  const server = await startRedis({ args: ["--save", ""] });
  const proxy = spawnProcess(process.execPath, [join(ROOT, "spec/bench/delay-proxy.js"), String(server.port)]);
  return { redis: server.client, url: server.url, delayedUrl: await proxy.waitForLine(/^redis:/) };
}

async function pingMs(url) {
  const client = await createClient({ url }).connect();
  const times = [];
  for (let i = 0; i < 300; i++) times.push((await timed(() => client.ping())).ms);
  client.destroy();
  return median(times).toFixed(2);
}

export async function describeEnvironment({ redis, url, delayedUrl }) {
  const packages = [ROOT, ...peerPackages]
    .map((folder) => manifest(folder))
    .map(({ name, version }) => `${name} ${version}`);
  const askRuby = ({ start }) => start("producer")("booted");
  const ruby = await trial(redis, askRuby, { system: "sidekiq", url }).catch(() => ({ version: "not found" }));
  const [, redisVersion] = /redis_version:(\S+)/.exec(await redis.info("server"));
  return [
    `- ${packages.join(", ")}, Sidekiq ${ruby.version}; Node ${process.versions.node}, Redis ${redisVersion}`,
    `- ${availableParallelism()} cores of ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB, ${type()}`,
    `- Median round trip: ${await pingMs(url)} ms direct, ${await pingMs(delayedUrl)} ms through the proxy`,
  ].join("\n");
}
