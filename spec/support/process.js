// Runs a child process and watches its output. It is killed after the test, with its descendants.
//
//   const child = spawnProcess("node", ["script.js"], { env: { LOG_LEVEL: "debug" } });
//   await child.waitForLine(/listening/);                    // a RegExp, a substring or a predicate
//   const log = await child.waitForLog({ msg: "done", jid }); // some of its fields, or a predicate
//   await child.waitForLogs({ msg: "fail" }, 3);
//   child.signal("SIGTSTP");
//   const { code, signal } = await child.stop();              // or kill(), or waitForExit()
//
//   const { code, stdout, stderr, logs } = await runProcess("node", ["script.js"]);
//
// Waits also see what was printed before they began, and take `{ timeout }` last.
import { spawn } from "node:child_process";
import { EventEmitter, once } from "node:events";
import { createInterface } from "node:readline";
import { inspect, isDeepStrictEqual } from "node:util";
import { onCleanup } from "./cleanup.js";
import { PATIENCE } from "./eventually.js";

const LINES_SHOWN = 100;
const alive = new Set();

// Each child leads its own process group, where Ctrl-C does not reach it.
process.on("exit", () => alive.forEach(killGroup));
process.once("SIGINT", () => process.exit(130));
process.once("SIGTERM", () => process.exit(143));

/** `env` adds to this process's environment (`undefined` removes); `input` goes to stdin. */
export function spawnProcess(command, args = [], options = {}) {
  const child = new Child(command, args, options);
  onCleanup(() => child.kill());
  return child;
}

/** Runs a command to its end, whatever its exit code. */
export async function runProcess(command, args = [], { timeout, ...options } = {}) {
  const child = spawnProcess(command, args, options);
  const status = await child.waitForExit({ timeout });
  const { stdout, stderr, output, lines, logs } = child;
  return { ...status, stdout, stderr, output, lines, logs };
}

class Child {
  stdout = "";
  stderr = "";
  /** The lines of both streams, as they arrived. */
  lines = [];
  /** The lines that are JSON objects, parsed. */
  logs = [];
  #process;
  #status;
  #changes = new EventEmitter().setMaxListeners(0);

  constructor(command, args, { env, cwd, input }) {
    this.#process = spawn(command, args, { cwd, env: { ...process.env, ...env }, detached: true });
    this.pid = this.#process.pid;
    if (this.pid) alive.add(this.pid);
    this.#collect("stdout");
    this.#collect("stderr");
    // A child is free to exit without reading its input.
    this.#process.stdin.on("error", () => {}).end(input);
    this.#process.on("error", (error) => this.#record(`${error.message}. Has bin/setup run?`));
    this.#process.on("close", (code, signal) => {
      alive.delete(this.pid);
      this.#status = { code, signal };
      this.#changes.emit("change");
    });
  }

  get output() {
    return this.lines.join("\n");
  }

  get running() {
    return this.#status === undefined;
  }

  async waitForLine(pattern, options) {
    const found = search(this.lines, lineMatcher(pattern), 1);
    return (await this.#wait(`a line matching ${inspect(pattern)}`, found, options))[0];
  }

  async waitForLog(pattern, options) {
    return (await this.waitForLogs(pattern, 1, options))[0];
  }

  waitForLogs(pattern, count, options) {
    const found = search(this.logs, logMatcher(pattern), count);
    return this.#wait(`${count} log line(s) matching ${inspect(pattern)}`, found, options);
  }

  /** Resolves once the child has exited and all its output has been read. */
  waitForExit(options) {
    return this.#wait("the exit", () => this.#status, options);
  }

  /** Signals the child alone, not its descendants. */
  signal(name) {
    this.#process.kill(name);
  }

  stop(options) {
    this.signal("SIGTERM");
    return this.waitForExit(options);
  }

  kill() {
    if (this.running && this.pid) killGroup(this.pid);
    return this.waitForExit();
  }

  #collect(name) {
    const input = this.#process[name].setEncoding("utf8");
    input.on("data", (text) => (this[name] += text));
    createInterface({ input }).on("line", (line) => this.#record(line));
  }

  #record(line) {
    this.lines.push(line);
    const log = parseLog(line);
    if (log) this.logs.push(log);
    this.#changes.emit("change");
  }

  async #wait(what, found, { timeout = PATIENCE } = {}) {
    const signal = AbortSignal.timeout(timeout);
    for (;;) {
      const value = found();
      if (value) return value;
      if (!this.running) throw this.#failure(`Ended with ${inspect(this.#status)} before ${what}`);
      if (signal.aborted) throw this.#failure(`Waited ${timeout} ms for ${what}`);
      await once(this.#changes, "change", { signal }).catch(() => {});
    }
  }

  #failure(reason) {
    const command = this.#process.spawnargs.join(" ");
    const output = this.lines.slice(-LINES_SHOWN).join("\n") || "(no output)";
    return new Error(`${reason}\n$ ${command}\n${output}`);
  }
}

/** Gives a function that looks only at new items, and returns the first `count` matches once there. */
function search(items, matches, count) {
  const found = [];
  let next = 0;
  return () => {
    for (; next < items.length && found.length < count; next++) {
      if (matches(items[next])) found.push(items[next]);
    }
    return found.length === count ? found : undefined;
  };
}

function lineMatcher(pattern) {
  if (typeof pattern === "function") return pattern;
  return (line) => (pattern instanceof RegExp ? pattern.test(line) : line.includes(pattern));
}

function logMatcher(pattern) {
  if (typeof pattern === "function") return pattern;
  return (log) =>
    Object.entries(pattern).every(([key, wanted]) =>
      wanted instanceof RegExp ? wanted.test(log[key] ?? "") : isDeepStrictEqual(log[key], wanted),
    );
}

function parseLog(line) {
  try {
    return line.startsWith("{") ? JSON.parse(line) : undefined;
  } catch {
    return undefined;
  }
}

function killGroup(pid) {
  try {
    process.kill(-pid, "SIGKILL");
  } catch (error) {
    if (error.code !== "ESRCH") throw error;
  }
}
