import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer, type IncomingMessage } from "node:http";
import type { AddressInfo } from "node:net";
import { configureInteractions, currentInteraction, defineJob, interaction, requestContext } from "ts-sidekiq";
import { Interactions } from "ts-sidekiq/api";
import { startServer } from "ts-sidekiq/server";

configureInteractions({
  keep: "2d",
  record: ({ name, user }) => (name === "GET /poll" ? null : { user: user?.replace(/@.*/, "") }),
  taskDetails: (job) => (job.class === "Calculate" ? { customer: Number(job.args[0]) } : undefined),
});

const Send = defineJob("Send", () => currentInteraction()?.user);
const Calculate = defineJob("Calculate", (_customerId: number) => Send.dispatch().wait());
const server = await startServer({ jobs: [Calculate, Send] });
const customerIds = [1, 2];

const runs = await interaction("calculateInvoices", { user: "ann", month: "May" }, async () => {
  currentInteraction(); // { id, key, name, user, startedAt, details }, here and in its jobs
  return Calculate.dispatchBulk(customerIds.map((id) => [id]));
});

assert.deepEqual(await Promise.all(runs.map((run) => run.wait())), ["ann", "ann"]);

const recordRequest = requestContext<IncomingMessage & { user?: { id: number } }>({
  interactions: { user: (request) => request.user?.id, skip: (request) => request.url === "/up" },
});

const web = createServer((request, response) =>
  recordRequest(request, response, () => {
    Object.assign(request, { user: { id: 7 } });
    response.end(`${currentInteraction()?.name} by ${currentInteraction()?.user}`);
  }),
);
await once(web.listen(0, "127.0.0.1"), "listening");
const response = await fetch(`http://127.0.0.1:${(web.address() as AddressInfo).port}/customers/12?token=abc`);
assert.equal(await response.text(), "GET /customers/:id by 7");
web.close().closeAllConnections();

const jid = runs[0]!.jid;

const all = new Interactions();
const { items } = await all.list({ user: "ann", state: "done" });
const found = await all.find(jid); // or a request id, or a key
const page = await all.tasks(found!.key, { limit: 100 });
const [slowest] = await all.durations();

assert.equal(items[0]?.key, found?.key);
assert.deepEqual(
  page.items.map(({ name, depth }) => `${depth} ${name}`),
  ["0 Calculate", "1 Send", "0 Calculate", "1 Send"],
);
assert.deepEqual([page.items[0]?.details, slowest?.count], [{ customer: 1 }, 1]);
await server.stop();
