import Queue from "bee-queue";
import { peerHandlers } from "../workloads.js";

export async function open({ url, role, workload, queues, concurrency, idle }, probe) {
  const settings = {
    redis: { url },
    isWorker: role === "worker",
    getEvents: false,
    sendEvents: false,
    storeJobs: false,
    removeOnSuccess: true,
    activateDelayedJobs: role === "worker" && idle === true,
    delayedDebounce: 0,
  };
  const opened = await Promise.all(queues.map((name) => new Queue(name, settings).ready()));

  function build(queue, value, dueAt) {
    const job = queue.createJob(value);
    if (dueAt) job.delayUntil(dueAt);
    return workload === "fail" ? job.retries(1).backoff("fixed", 60_000) : job;
  }

  return {
    push: (value) => build(opened[0], value).save(),
    pushBulk(values, name, dueAt) {
      const queue = opened[queues.indexOf(name)];
      return queue.saveAll(values.map((value) => build(queue, value, dueAt)));
    },
    work() {
      const handler = peerHandlers(probe)[workload];
      for (const queue of opened) queue.process(concurrency / queues.length, async (job) => handler(job.data));
    },
  };
}
