// Jobs as Ruby writes them, put straight into Redis.
import { deflateSync } from "node:zlib";

/** Arguments and foreign fields that any re-encoding would change. */
export const EXACT = '"args":[393087288629462191,1.0,[],{}],"log_context":{"2":"b","1":"a"},"request_id":"r-1"';

export const jidOf = (number) => number.toString(16).padStart(24, "0");

export function job(number, fields = {}) {
  const at = Date.now() / 1000;
  const defaults = { class: "HardJob", args: [number], queue: "default", retry: true, created_at: at, enqueued_at: at };
  return JSON.stringify({ ...defaults, jid: jidOf(number), ...fields });
}

export function failedJob(number, fields = {}) {
  const failure = { error_class: "IOError", error_message: "closed", failed_at: Date.now() / 1000, retry_count: 0 };
  return job(number, { ...failure, ...fields });
}

export const backtrace = (lines) => deflateSync(JSON.stringify(lines)).toString("base64");

export async function enqueue(redis, queue, payloads) {
  await redis.client.sAdd("queues", queue);
  await redis.client.lPush(`queue:${queue}`, payloads);
}

/** They are due an hour from now, a second apart, unless `score` is given. */
export function addTo(redis, set, payloads, score) {
  const start = Math.floor(Date.now() / 1000) + 3600;
  return redis.client.zAdd(
    set,
    payloads.map((value, index) => ({ score: score ?? start + index, value })),
  );
}

export async function collect(iterable) {
  const items = [];
  for await (const item of iterable) items.push(item);
  return items;
}

export const MALFORMED = [
  "{oops",
  "null",
  "[]",
  "",
  Buffer.from([0x7b, 0xff, 0x7d]),
  '{"class":7,"args":"x","jid":{},"queue":[],"tags":"one","enqueued_at":"soon","retry_count":"2"}',
  '{"class":"A","args":[],"error_class":{},"error_message":[1],"error_backtrace":"not zlib","failed_at":1e400}',
  '{"class":"Sidekiq::ActiveJob::Wrapper","wrapped":"ActionMailer::MailDeliveryJob","args":[null]}',
  '{"class":"Half\\ud800","args":["\\udc00"],"jid":"\\ud800","queue":"\\ud800","request_id":"\\ud800"}',
  `{"class":"Deep","args":${"[".repeat(20_000)}${"]".repeat(20_000)}}`,
  `{"class":"Sidekiq::ActiveJob::Wrapper","wrapped":"Deep","args":[{"arguments":${"[".repeat(20_000)}${"]".repeat(20_000)}}]}`,
];
