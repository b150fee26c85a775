// What really ran, written past Redis and the logger: one file for each process, and one system call for each line.
import { openSync, readdirSync, readFileSync, writeSync } from "node:fs";
import { join } from "node:path";
import { currentJob } from "ts-sidekiq";

let file;

/** Records an event of the running job. */
export function note(event, fields) {
  const job = currentJob();
  const entry = { event, jid: job?.jid, attempt: job?.attempt, pid: process.pid, at: Date.now(), ...fields };
  file ??= openSync(join(process.env.CHAOS_JOURNAL, String(process.pid)), "a");
  writeSync(file, `${JSON.stringify(entry)}\n`);
}

/** Notes `begin`, and `end` if `work` returns. Two begins of one jid, attempt and `step` are a repeat. */
export function journaled(work, step) {
  return async (...args) => {
    note("begin", { step });
    const value = await work(...args);
    note("end", { step });
    return value;
  };
}

export function readJournal(folder) {
  return readdirSync(folder).flatMap((name) =>
    readFileSync(join(folder, name), "utf8")
      .split("\n")
      .slice(0, -1)
      .map((line) => JSON.parse(line)),
  );
}
