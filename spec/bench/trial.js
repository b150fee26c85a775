// One measurement of one system: an empty Redis, fresh processes, a deadline, and nothing left running.
import { spawn } from "node:child_process";
import { closeSync, mkdtempSync, openSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { census, systems } from "./systems.js";

const DEFAULTS = { workload: "noop", queues: ["default"], concurrency: 10, callers: 1 };
const DEADLINE_MS = 60_000;

function startAgent(options, logFile, signal) {
  const [command, ...args] = systems[options.system].command;
  const log = openSync(logFile, "a");
  const child = spawn(command, [...args, JSON.stringify(options)], {
    env: {
      ...process.env,
      REDIS_PROVIDER: undefined,
      REDIS_URL: options.url,
      LOG_LEVEL: options.logs ? undefined : "silent",
    },
    stdio: ["pipe", log, "pipe", "pipe"],
    signal,
    killSignal: "SIGKILL",
  });
  closeSync(log);

  let stderr = "";
  child.stderr.on("data", (chunk) => (stderr += chunk));
  for (const source of [child, child.stdin]) source.on("error", (error) => (stderr += `\n${error.message}`));
  const closed = new Promise((resolve) => child.on("close", resolve));
  const answers = createInterface({ input: child.stdio[3] })[Symbol.asyncIterator]();

  async function ask(...request) {
    child.stdin.write(`${JSON.stringify(request)}\n`);
    const { value, done } = await answers.next();
    if (!done) return JSON.parse(value);
    await closed;
    const reason = signal.aborted ? signal.reason.message : stderr.trim().split("\n").slice(0, 12).join("\n");
    throw new Error(`${options.role} ended during "${request[0]}": ${reason}`);
  }
  return { ask, closed };
}

export async function trial(redis, measure, settings) {
  const options = { ...DEFAULTS, ...settings };
  const folder = mkdtempSync(join(tmpdir(), "ts-sidekiq-bench-"));
  const logFile = join(folder, "stdout.log");
  const end = new AbortController();
  const deadlineMs = DEADLINE_MS * Math.max(1, options.scale ?? 1);
  const deadline = setTimeout(() => end.abort(new Error(`not done in ${deadlineMs / 1000} s`)), deadlineMs);
  const agents = [];
  const abandon = () => {
    end.abort();
    rmSync(folder, { recursive: true });
  };
  process.on("exit", abandon);

  function start(role, overrides) {
    const agent = startAgent({ ...options, role, ...overrides }, logFile, end.signal);
    agents.push(agent);
    return agent.ask;
  }

  try {
    await redis.flushAll();
    const count = census(redis, options.system, options.queues);
    return await measure({ ...options, redis, count, start, logFile, signal: end.signal });
  } finally {
    clearTimeout(deadline);
    process.off("exit", abandon);
    abandon();
    await Promise.all(agents.map((agent) => agent.closed));
  }
}
