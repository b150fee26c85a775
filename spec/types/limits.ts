import { createServer } from "node:http";
import {
  backgroundHandler,
  backgroundService,
  configure,
  defineJob,
  httpQueue,
  Job,
  remoteJob,
  verifyWebhook,
  type HttpAnswer,
  type Jid,
  type JobOptions,
} from "ts-sidekiq";
import { tracing } from "ts-sidekiq/telemetry";
import { expectType } from "./expect.js";

const sync = (accountId: number, region: string) => `${accountId} ${region}`;
declare const shared: JobOptions;

const Sync = defineJob("Sync", sync, {
  limit: {
    rate: "300/15m",
    key(accountId, region) {
      expectType(accountId).toBe<number>();
      return [accountId, region];
    },
  },
});
expectType(await Sync.dispatch(1, "eu").wait()).toBe<string>();
defineJob("Sync", sync, shared);
Job("Sync", { limit: { concurrency: 2, key: (accountId: number) => accountId } });

// @ts-expect-error: a rate has a period
defineJob("Sync", sync, { limit: { rate: "10" } });
// @ts-expect-error: the key gets the job's arguments
defineJob("Sync", sync, { limit: { concurrency: 1, key: (accountId: string) => accountId } });
// @ts-expect-error: a key is not async
defineJob("Sync", sync, { limit: { concurrency: 1, key: async (accountId) => accountId } });
// @ts-expect-error: a limit acts in the worker
remoteJob<() => void>("Sync", { limit: { rate: "1/s" } });

const options = { baseUrl: "https://app.example", secret: "" };
const Hooks = httpQueue("hooks", { ...options, rate: "10/s", retry: 5 });
const Invoices = httpQueue<{ id: number }>("invoices", options);
interface Order {
  id: number;
  lines: string[];
}
declare const order: Order;

expectType(await Hooks.add("/worker", order)).toBe<Jid | null>();
expectType(await Invoices.dispatch("/worker", { id: 7 }).wait()).toBe<HttpAnswer>();
await Hooks.add("/ping");
await Hooks.performIn("5m", "/worker", order);
await Invoices.set({ retry: 1 }).add("/worker", { id: 7 });

// @ts-expect-error: a Date is not JSON
await Hooks.add("/worker", { at: new Date() });
// @ts-expect-error: not this queue's body
await Invoices.add("/worker", { id: "7" });
// @ts-expect-error: requests are always signed
httpQueue("hooks", { baseUrl: "https://app.example" });

const handler = backgroundHandler(
  backgroundService(() => ({}), { via: Hooks }),
  { secret: "" },
);
expectType(await handler.fetch(new Request("https://app.example"))).toBe<Response>();
createServer(handler);
createServer(({ headers }) => expectType(verifyWebhook("", headers, { secret: [""] })).toBe<unknown>());

configure(tracing({ propagationStyle: "child" }));
// @ts-expect-error: not a style
tracing({ propagationStyle: "parent" });
