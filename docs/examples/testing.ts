import assert from "node:assert/strict";
import { afterEach, beforeEach, test } from "node:test";
import { defineJob, remoteJob } from "ts-sidekiq";
import { disable, drain, fake, inline, jobs } from "ts-sidekiq/testing";

let sent: string[] = [];
beforeEach(() => void (sent = []));

const Welcome = defineJob("Welcome", (email: string) => void sent.push(email));
const Charge = remoteJob<(orderId: number) => void>("Billing::ChargeJob", { queue: "billing" });

async function signUp(email: string) {
  await Welcome.performIn("5m", email);
  await Charge.performAsync(7);
}

beforeEach(() => fake());
afterEach(() => disable());

await test("signing up sends a welcome", async () => {
  await signUp("ann@example.org");
  assert.deepEqual(jobs(Welcome)[0]?.args, ["ann@example.org"]);

  await drain();
  assert.deepEqual(sent, ["ann@example.org"]);
});

await test("signing up, with its jobs", async () => {
  inline();
  await signUp("ann@example.org");
  assert.deepEqual(sent, ["ann@example.org"]);
});

await test("signing up charges the order", async () => {
  const charged: number[] = [];
  inline({ jobs: [defineJob("Billing::ChargeJob", (orderId: number) => void charged.push(orderId))] });
  await signUp("ann@example.org");
  assert.deepEqual(charged, [7]);
});
