import { setTimeout as sleep } from "node:timers/promises";

const BURST = 1_000;
const LEAST_BURSTS = 20;

/**
 * Has a workload push `count` jobs in bursts over `seconds`, and gives a record of each push. Its `status` is what the
 * caller was told: "confirmed", "stopped" (by middleware or uniqueness), "refused" (surely not pushed) or "unsure".
 */
export async function produce(workload, { count, seconds, random }) {
  const pushes = [];
  const underWay = [];
  const track = (push, data) => {
    const record = (status, jid) => pushes.push({ fate: "done", ...data, status, jid });
    const answered = Promise.resolve(push).then(
      (answer) => record(answer === null ? "stopped" : "confirmed", answer?.jid ?? answer),
      (error) => {
        if (error.name !== "PushError") throw error;
        record(error.mayHaveBeenPushed ? "unsure" : "refused", error.jid);
      },
    );
    underWay.push(answered);
  };

  const burst = Math.min(BURST, Math.ceil(count / LEAST_BURSTS));
  const startedAt = performance.now();
  for (let left = count; left > 0;) {
    await sleep(Math.max(100, startedAt + (1 - left / count) * seconds * 1000 - performance.now()));
    const [before, size] = [pushes.length, Math.min(burst, left)];
    await workload.push({ count: size, random, track });
    await Promise.all(underWay.splice(0));
    // What Redis never confirmed is made up for by a later burst.
    left -= Math.max(
      0,
      size - pushes.slice(before).filter(({ status }) => ["refused", "unsure"].includes(status)).length,
    );
  }
  return pushes;
}
