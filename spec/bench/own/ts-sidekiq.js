import { setTimeout as sleep } from "node:timers/promises";
// A namespace import, so that a missing export fails only the rows that use it.
import * as sidekiq from "ts-sidekiq";
import { sum } from "../workloads.js";

const plain = (perform, options) => {
  const handle = sidekiq.defineJob("Bench", perform, options);
  return { handle, jobs: [handle] };
};

function workflow(perform, child = (i) => i) {
  const Child = sidekiq.defineJob("Child", child);
  class Flow extends sidekiq.Workflow("Flow") {
    perform(parts) {
      return perform([...Array(parts).keys()], (i) => Child.dispatch(i).wait("5m"), this);
    }
  }
  return { handle: Flow, jobs: [Flow, Child] };
}

const fanOut = async (parts, runChild) => sum(await Promise.all(parts.map(runChild)));

async function inTurn(parts, runPart) {
  let total = 0;
  for (const part of parts) total += await runPart(part);
  return total;
}

const workloads = {
  noop: ({ ran }) => plain(ran),
  fail: ({ fail }) => plain(fail),
  latency: ({ started }) => plain(started),
  echo: () => plain((value) => value),
  unique: ({ ran }) => plain(ran, { unique: { for: "10m", until: "success" } }),
  limited: ({ ran }, { limit }) => plain(ran, { limit: { rate: `${limit}/s` } }),
  fanOut: () => workflow(fanOut),
  slowFanOut: () => workflow(fanOut, (i) => sleep(1, i)),
  children: () => workflow(inTurn),
  steps: () => workflow((parts, _runChild, flow) => inTurn(parts, (i) => flow.step(`step ${i}`, () => i))),

  tracked: ({ ran }) => ({
    ...plain(() => sidekiq.currentInteraction() && ran()),
    within: (action) => sidekiq.interaction("bench", { user: "ann" }, action),
  }),

  method({ ran }) {
    class Report extends sidekiq.PerformLater("Report", { doWork: true }) {
      static Async = this.async({ serialize: (id) => id, deserialize: () => new Report() });
      doWork() {
        ran();
      }
    }
    return { handle: Report.Async.doWork, jobs: [Report] };
  },

  background({ ran }) {
    class Customer {
      constructor(id) {
        this.id = id;
      }
      touch() {
        ran();
      }
    }
    const background = sidekiq.backgroundService(() => ({
      Customer: sidekiq.entity(Customer, { methods: ["touch"], id: ({ id }) => id, find: (id) => new Customer(id) }),
    }));
    return { jobs: [background], push: (id) => background(new Customer(id)).touch() };
  },
};

export function open(options, probe) {
  const { url, workload, queues, concurrency, idle } = options;
  sidekiq.configure({ redis: { url } });
  const { handle, jobs, ...overrides } = workloads[workload](probe, options);
  let server;

  return {
    encode: (payload) =>
      payload && JSON.parse(JSON.stringify(payload), (key, value) => (key.endsWith("_id") ? BigInt(value) : value)),
    push: (value) => handle.performAsync(value),
    call: (value) => handle.dispatch(value).wait("5m"),
    pushBulk(values, queue, dueAt) {
      const target = handle.set({ queue });
      return dueAt
        ? Promise.all(values.map((value) => target.performAt(new Date(dueAt), value)))
        : target.performBulk(values.map((value) => [value]));
    },
    async work() {
      const { startServer } = await import("ts-sidekiq/server");
      const served = queues.length > 1 ? queues.map((name, i) => [name, i + 1]) : queues;
      server = await startServer({ jobs, queues: idle ? ["idle"] : served, concurrency });
    },
    stop: () => server.stop(),
    ...overrides,
  };
}
