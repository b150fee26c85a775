// Starts the demo's processes, reads their logs, and ends them.
import { spawn } from "node:child_process";
import { EventEmitter, once } from "node:events";
import { createInterface } from "node:readline";

const PATIENCE_MS = 60_000;

export class Fleet {
  /** Each line as `{ source, msg, ...fields }`, in the order that they arrived. */
  lines = [];
  #children = [];
  #news = new EventEmitter().setMaxListeners(0);
  #failure;
  #isStopping = false;

  constructor(env) {
    this.env = { ...process.env, ...env };
  }

  /** Resolves with the first line of the process that matches `ready`. */
  start(source, [command, ...args], ready = /^ready$/) {
    // In a group of its own, so that Ctrl-C reaches only the demo, which then stops Redis last.
    const options = { cwd: import.meta.dirname, env: this.env, stdio: ["ignore", "pipe", "pipe"], detached: true };
    const child = spawn(command, args, options);
    for (const input of [child.stdout, child.stderr])
      createInterface({ input }).on("line", (text) => this.#record({ ...parse(text), source }));
    child.on("error", (error) => this.#record({ source, msg: `${error.message}. Has bin/setup run?` }));
    const ended = new Promise((resolve) => child.on("close", resolve));
    void ended.then(() => this.#fail(source));
    this.#children.push({ child, ended });
    return this.waitFor((line) => line.source === source && ready.test(line.msg));
  }

  async waitFor(matches) {
    const signal = AbortSignal.timeout(PATIENCE_MS);
    while (!this.lines.some(matches)) {
      if (this.#failure) throw this.#failure;
      await once(this.#news, "news", { signal });
    }
    return this.lines.find(matches);
  }

  /** Rejects if a process ends. Only the last lines are kept from here on. */
  async keepRunning() {
    while (!this.#failure) {
      await once(this.#news, "news");
      if (this.lines.length > 2_000) this.lines.splice(0, 1_000);
    }
    if (!this.#isStopping) throw this.#failure;
  }

  /** Stops the first process, which is Redis, after all the others. */
  async stop() {
    this.#isStopping = true;
    const [first, ...others] = this.#children;
    await Promise.all(others.map(end));
    if (first) await end(first);
  }

  #record(line) {
    this.lines.push(line);
    this.#news.emit("news");
  }

  #fail(source) {
    const output = this.lines.filter((line) => line.source === source).map(({ msg }) => msg);
    this.#failure ??= new Error(`The ${source} process ended early:\n${output.join("\n")}`);
    this.#news.emit("news");
  }
}

function end({ child, ended }) {
  child.kill("SIGTERM");
  return ended;
}

/** Sidekiq keeps a line's tags under `ctx` and its time under `ts`. Redis writes plain text. */
function parse(text) {
  if (!text.startsWith("{")) return { msg: text };
  const { ctx, ts, ...fields } = JSON.parse(text);
  return { ...fields, ...ctx, ...(ts && { time: Date.parse(ts) }) };
}
