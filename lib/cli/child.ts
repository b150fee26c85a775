import { fork, type ChildProcess } from "node:child_process";
import { fstatSync } from "node:fs";
import type { Readable } from "node:stream";
import { logger } from "../logging/logger.js";
import { KILL_GRACE_MS } from "../server/deadline.js";
import { Subject, type Verdict } from "../server/probes/subject.js";
import { SUPERVISED, type Readiness } from "./supervised.js";

const LONGEST_LINE = 1024 * 1024;

export interface Ending {
  readonly code: number | null;
  readonly signal: NodeJS.Signals | null;
}

/** One run of a worker process: this same command, started again. */
export class Child extends Subject {
  /** True once it is taking jobs, or false if it ended before that. */
  readonly booted: Promise<boolean>;
  readonly ended: Promise<Ending>;
  /** Resolves when the last of its output has been passed on. */
  readonly closed: Promise<unknown>;
  readonly #process: ChildProcess;
  #readiness: Readiness | undefined;
  #kill: NodeJS.Timeout | undefined;

  constructor() {
    const stdout = fstatSync(1);
    const child = fork(process.argv[1]!, process.argv.slice(2), {
      env: { ...process.env, [SUPERVISED]: "1" },
      stdio: ["ignore", stdout.isFIFO() || stdout.isSocket() ? "pipe" : "inherit", "inherit", "ipc"],
      serialization: "advanced",
    });
    super({ send: (message) => child.send(message, () => {}), listen: (hear) => child.on("message", hear) }, child.pid);
    this.#process = child;
    if (child.stdout) relayLines(child.stdout);

    this.closed = new Promise((resolve) => child.once("close", resolve));
    this.ended = new Promise<Ending>((resolve) => {
      child.once("exit", (code, signal) => resolve({ code, signal }));
      child.on("error", (err) => {
        logger.error({ err }, "cannot start or signal a worker");
        if (child.pid === undefined) resolve({ code: 1, signal: null });
      });
    }).finally(() => clearTimeout(this.#kill));
    this.booted = new Promise((resolve) => {
      child.on("message", (message: Partial<Readiness> | null) => {
        if (message?.shutdownTimeoutMs === undefined) return;
        this.#readiness = message as Readiness;
        resolve(true);
      });
      // The channel closes after its last message, which an exit can overtake.
      child.once("disconnect", () => resolve(false)).once("close", () => resolve(false));
    });
  }

  get isReady(): boolean {
    return this.#readiness !== undefined;
  }

  override async verdict(): Promise<Verdict> {
    return this.isReady ? super.verdict() : { pid: this.pid, live: true, ready: false, state: "starting" };
  }

  signal(name: NodeJS.Signals): void {
    this.#process.kill(name);
  }

  /** Asks it to stop, and kills it if it cannot, as when a handler never yields. Its jobs are then recovered. */
  stop(): void {
    if (!this.#process.kill("SIGTERM")) return;
    const askedAt = performance.now();
    this.#kill ??= setInterval(() => {
      if (performance.now() - askedAt < (this.#readiness?.shutdownTimeoutMs ?? 0) + KILL_GRACE_MS) return;
      logger.error({ worker: this.pid }, "a worker did not stop in time, and was killed");
      this.signal("SIGKILL");
    }, 1_000);
  }
}

/** Processes that write to one pipe tear each other's lines whenever it is full, so whole lines are passed on for them. */
function relayLines(output: Readable): void {
  let rest: Buffer = Buffer.alloc(0);
  output.on("data", (chunk: Buffer) => {
    const bytes = rest.length === 0 ? chunk : Buffer.concat([rest, chunk]);
    const end = bytes.length > LONGEST_LINE ? bytes.length : bytes.lastIndexOf("\n") + 1;
    rest = bytes.subarray(end);
    if (end > 0 && !process.stdout.write(bytes.subarray(0, end), () => output.resume())) output.pause();
  });
  output.on("end", () => process.stdout.write(rest));
}
