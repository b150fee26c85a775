import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import { backgroundHandler, backgroundService, entity, httpQueue, verifyWebhook } from "ts-sidekiq";
import { startServer } from "ts-sidekiq/server";

const secret = `whsec_${randomBytes(32).toString("base64")}`;
const app = createServer().listen(0, "127.0.0.1");
await once(app, "listening");
const baseUrl = `http://127.0.0.1:${(app.address() as AddressInfo).port}`;

export const Invoices = httpQueue("invoices", { baseUrl, secret, rate: "10/s" });

const tasks: unknown[] = [];

async function receive(request: IncomingMessage, response: ServerResponse) {
  try {
    tasks.push(verifyWebhook(await buffer(request), request.headers, { secret }));
    response.end("thanks");
  } catch {
    response.writeHead(401).end();
  }
}

class Customer {
  constructor(readonly id: number) {}

  total(): number {
    return this.id * 100;
  }
}

export const background = backgroundService(
  () => ({ Customer: entity(Customer, { methods: ["total"], id: (c) => c.id, find: (id) => new Customer(id) }) }),
  { via: Invoices },
);

const handler = backgroundHandler(background, { secret });

app.on("request", (request, response) => void (request.url === "/background" ? handler : receive)(request, response));
const server = await startServer({ jobs: [Invoices], queues: ["invoices"] });

await Invoices.add("/worker", { id: 7 });

await Invoices.performIn("5m", "/worker", { id: 8 });
const { status, body } = await Invoices.dispatch("/worker", { id: 9 }).wait();

assert.deepEqual([status, body], [200, "thanks"]);
assert.equal(await background.dispatch(new Customer(3)).total().wait(), 300);
await server.stop();
assert.deepEqual(new Set(tasks), new Set([{ id: 7 }, { id: 9 }]));
app.close();
