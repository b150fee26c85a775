// npm run demo: one HTTP request passes through a Node job, a real Ruby Sidekiq job and a Node job again.
// npm run demo -- --web: then it stays up, with a busy shop to watch in the dashboard.
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { styleText } from "node:util";
import { Fleet } from "./fleet.js";

const REQUEST_ID = "demo-1";
const COLOURS = { web: "cyan", node: "green", ruby: "red" };

const node = process.execPath;
const tsSidekiq = join(import.meta.dirname, "../../../bin/ts-sidekiq");
const ruby = (process.env.SIDEKIQ_RUBY || "ruby").trim().split(/\s+/);
const redisServer = process.env.REDIS_SERVER || "redis-server";

const scratch = mkdtempSync(join(tmpdir(), "demo-"));
const socket = join(scratch, "redis.sock");
const rubyFile = join(scratch, "ts_sidekiq.rb");
const fleet = new Fleet({
  REDIS_URL: `unix://${socket}`,
  REDIS_PROVIDER: undefined,
  LOG_LEVEL: "debug",
  TS_SIDEKIQ_RUBY_FILE: rubyFile,
});

/** Gives the web app's address. */
async function startFleet() {
  console.log("Starting a private Redis, a web app, a Node worker and a Ruby Sidekiq worker…");
  writeFileSync(rubyFile, execFileSync(node, [tsSidekiq, "ruby"]));
  const redis = [redisServer, "--port", "0", "--unixsocket", socket, "--dir", scratch, "--save", ""];
  await fleet.start("redis", redis, /ready to accept connections/i);
  const [{ url }] = await Promise.all([
    fleet.start("web", [node, "app.js"]),
    fleet.start("node", [node, tsSidekiq, "-r", "jobs.ts", "-q", "node"]),
    fleet.start("ruby", [...ruby, "run_sidekiq.rb", "-r", "./jobs.rb", "-q", "billing", "-c", "1"]),
  ]);
  return url;
}

async function placeOrder(url, requestId) {
  const response = await fetch(`${url}/orders`, { method: "POST", headers: { "X-Request-Id": requestId } });
  if (!response.ok) throw new Error(`The web app answered ${response.status}`);
  await response.json();
  for (const name of ["PriceOrder", "Billing::ChargeJob", "SendReceipt"]) {
    const end = await fleet.waitFor(
      (line) => line.request_id === requestId && line.class === name && /^(done|fail)$/.test(line.msg),
    );
    if (end.msg === "fail") throw new Error(`${name} failed: ${end.err?.stack ?? "see its entry in the retry set"}`);
  }
}

/** The request's own lines, and then those of each job that descends from it. */
function printLog(requestId, parent) {
  const lines = fleet.lines.filter((line) => line.request_id === requestId && line.parent_jid === parent);
  const jids = [...new Set([...(parent ? [] : [undefined]), ...lines.map(({ jid }) => jid)])];
  for (const jid of jids) {
    console.log(
      `\n${lines
        .filter((line) => line.jid === jid)
        .map(describe)
        .join("\n")}`,
    );
    if (jid) printLog(requestId, jid);
  }
}

function describe(line) {
  const ids = ["jid", "parent_jid", "job_id"].filter((name) => line[name]);
  const tags = [`request_id=${line.request_id}`, ...ids.map((name) => `${name}=${line[name].slice(0, 6)}`)];
  const subject = line.class ? `${line.class}: ` : "";
  const source = styleText(COLOURS[line.source], line.source.padEnd(4));
  return `${source}  ${subject}${line.msg}  ${styleText("gray", tags.join(" "))}`;
}

async function keepShop() {
  console.log("\nOpening a busy shop. Its orders, failures and past month are made up.");
  const queues = ["critical,3", "default,2", "mail", "reports"].flatMap((queue) => ["-q", queue]);
  const [{ url }] = await Promise.all([
    fleet.start("dashboard", [node, tsSidekiq, "web", "--port", "0", "--name", "demo shop"], /^dashboard ready$/),
    fleet.start("shop", [node, tsSidekiq, "-r", "shop.ts", "-g", "shop", "-c", "20", ...queues]),
    fleet.start("customers", [node, "customers.js"]),
  ]);
  console.log(`The dashboard is at ${url} until you press Ctrl-C.`);
  await fleet.keepRunning();
}

async function finish(status) {
  await fleet.stop();
  rmSync(scratch, { recursive: true, force: true });
  process.exit(status);
}

for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => void finish(130));
try {
  await placeOrder(await startFleet(), REQUEST_ID);
  console.log(`Every log line with request_id=${REQUEST_ID}, from three processes:`);
  printLog(REQUEST_ID);
  console.log("\nOne request went through Node, Ruby and Node again. The code is in docs/examples/demo.");
  if (process.argv.includes("--web")) await keepShop();
  await finish(0);
} catch (error) {
  console.error(`The demo failed. ${error.message}`);
  await finish(1);
}
