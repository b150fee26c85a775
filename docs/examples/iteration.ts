import assert from "node:assert/strict";
import { IterableJob, JobCancelledError } from "ts-sidekiq";
import { startServer } from "ts-sidekiq/server";

interface User {
  id: number;
  plan?: string;
}

const users: User[] = Array.from({ length: 250 }, (_, index) => ({ id: index + 1 }));
const db = {
  usersAfter: async (id: number, most: number) => users.slice(id, id + most),
  countUsers: async () => users.length,
  setPlan: async (user: User, plan: string) => void (user.plan = plan),
};

export class Backfill extends IterableJob("Backfill") {
  async *items(_args: [plan: string], cursor = 0) {
    for (let page; (page = await db.usersAfter(cursor, 100)).length > 0; cursor = page.at(-1)!.id) {
      for (const user of page) yield [user, user.id];
    }
  }

  async eachIteration(user: User, plan: string) {
    await db.setPlan(user, plan);
  }

  total() {
    return db.countUsers();
  }
}

const run = await Backfill.dispatch("trial");

await Backfill.cancel(run.jid);
const progress = await Backfill.progress(run.jid); // { executions, runtime, cursor, done, total, cancelledAt }

assert.ok(progress?.cancelledAt);

const server = await startServer({ jobs: [Backfill] });
await assert.rejects(run.wait(), JobCancelledError);
await Backfill.dispatch("free").wait();
assert.ok(users.every(({ plan }) => plan === "free"));
await server.stop();
