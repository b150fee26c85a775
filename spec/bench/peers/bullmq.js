import { FlowProducer, Queue, QueueEvents, Worker } from "bullmq";
import { Redis } from "ioredis";
import { peerHandlers, sum } from "../workloads.js";

const jobOptions = {
  fail: () => ({ attempts: 2, backoff: 60_000, stackTraceLimit: 0 }),
  unique: (value) => ({ deduplication: { id: `job-${value}` } }),
};

const flowHandler = async (job) => (job.name === "Flow" ? sum(Object.values(await job.getChildrenValues())) : job.data);

export function open({ url, workload, queues, concurrency, limit }, probe) {
  const connect = () => new Redis(url, { maxRetriesPerRequest: null });
  const optionsFor = jobOptions[workload] ?? (() => {});
  const isFlow = workload === "fanOut";
  // waitUntilFinished fails on a job that is already removed.
  const isAwaited = isFlow || workload === "echo";

  const connection = connect();
  const producers = Object.fromEntries(queues.map((name) => [name, new Queue(name, { connection })]));
  const [queueName] = queues;
  const push = (value) => producers[queueName].add("Bench", value, optionsFor(value));
  let events, flows;

  async function pushFlow(parts) {
    flows ??= new FlowProducer({ connection });
    const children = Array.from({ length: parts }, (_, data) => ({ name: "Child", queueName, data }));
    return (await flows.add({ name: "Flow", queueName, children })).job;
  }

  return {
    push,
    pushBulk(values, queue, dueAt) {
      const timestamp = Date.now();
      const opts = dueAt ? { timestamp, delay: dueAt - timestamp } : optionsFor();
      return producers[queue].addBulk(values.map((data) => ({ name: "Bench", data, opts })));
    },
    async call(value) {
      events ??= new QueueEvents(queueName, { connection: connect(), lastEventId: "0-0" }).setMaxListeners(0);
      producers[queueName].setMaxListeners(0);
      return (await (isFlow ? pushFlow(value) : push(value))).waitUntilFinished(events);
    },
    async work() {
      const handler = peerHandlers(probe)[workload];
      const settings = {
        connection,
        concurrency: concurrency / queues.length,
        removeOnComplete: isAwaited ? undefined : { count: 0 },
        limiter: limit && { max: limit, duration: 1000 },
      };
      const processor = isFlow ? flowHandler : async (job) => handler(job.data);
      await Promise.all(queues.map((name) => new Worker(name, processor, settings).waitUntilReady()));
    },
  };
}
