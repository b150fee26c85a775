// Workflows with steps, sleeps, a fan-out and a chain. Each must end with the right sum, and dispatch no child twice.
import { setTimeout as sleep } from "node:timers/promises";
import { chain, currentJob, defineJob, Workflow } from "ts-sidekiq";
import { journaled, note } from "../journal.js";

const PARTS = 5;
const options = { queue: "workflows", retryIn: () => "1s" };

/** Notes which of its parent's calls this job is. */
function child(name, work) {
  const perform = (...args) => {
    note("child", { call: [currentJob().payload.parent_jid, name, ...args].join(" ") });
    return work(...args);
  };
  return defineJob(`Workflows::${name}`, journaled(perform), options);
}

export const Part = child("Part", (number, milliseconds) => sleep(milliseconds, number));
export const Double = child("Double", (number) => 2 * number);
export const Increment = child("Increment", (number) => number + 1);
export const Finish = chain("Workflows::Finish", [Double, Increment], options);

export class Sum extends Workflow("Workflows::Sum", options) {
  async perform(first, milliseconds) {
    const numbers = await this.step(
      "plan",
      journaled(() => Array.from({ length: PARTS }, (_, index) => first + index), "plan"),
    );
    const parts = await Promise.all(numbers.map((number) => Part.dispatch(number, milliseconds).wait()));
    if (first % 4 === 0) await this.sleep("1s");
    const sum = await Finish.dispatch(parts.reduce((total, part) => total + part)).wait();
    await this.step(
      "report",
      journaled(() => note("sum", { sum }), "report"),
    );
  }
}

export const workload = {
  share: 0.2,
  queues: ["workflows"],
  keeps: [/^ts-sidekiq:(run|journal|events|inbox):/, /^ts-sidekiq:workflows$/],

  push({ count, random, track }) {
    for (let index = 0; index < count; index++) {
      const first = random.between(0, 1_000);
      track(Sum.performAsync(first, random.fraction() < 0.05 ? random.between(500, 900) : 0), { fate: "any", first });
    }
  },

  verify({ pushes, journal, dead, convicted }) {
    const sums = new Map(journal.filter(({ event }) => event === "sum").map(({ jid, sum }) => [jid, sum]));
    const problems = [];
    // A job that was taken for poison takes the workflows above it along.
    const excused = new Set(convicted);
    for (const { jid, parent_jid } of dead) if (excused.has(jid)) excused.add(parent_jid);
    for (const { jid, first, status } of pushes) {
      const wanted = 2 * (PARTS * first + (PARTS * (PARTS - 1)) / 2) + 1;
      if (status === "confirmed" && !excused.has(jid) && sums.get(jid) !== wanted)
        problems.push(`workflow ${jid} gave ${sums.get(jid)}, not ${wanted}`);
    }
    const jids = new Map();
    for (const { call, jid } of journal.filter(({ event }) => event === "child")) {
      if ((jids.get(call) ?? jid) !== jid) problems.push(`the child ${call} was dispatched twice`);
      jids.set(call, jid);
    }
    return problems;
  },
};
