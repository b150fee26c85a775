// A faulty network: a loopback TCP proxy to a private Redis. It is closed after the test.
//
//   const proxy = await startProxy(redis);   // use proxy.url, or pass `proxy` in place of `redis`
//   proxy.delay(200);                        // holds each reply for 200 ms, keeping their order
//   proxy.swallow();                         // connections stay open, but nothing gets through
//   await proxy.dropNextReply(/LPUSH/i);     // Redis runs the command; the client never hears
//   proxy.cut();                             // breaks every open connection
//   proxy.heal();                            // ends delaying and swallowing
//
// TCP never skips bytes, so a connection that has lost some stays silent, even after `heal()`.
// Otherwise its client would pair later replies with the wrong commands.
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { onCleanup } from "./cleanup.js";
import { HOST } from "./port.js";

export async function startProxy(redis) {
  const proxy = new FaultyProxy(redis);
  await proxy.listen();
  onCleanup(() => proxy.close());
  return proxy;
}

class FaultyProxy {
  #redis;
  #server = createServer({ noDelay: true }, (client) => this.#accept(client));
  #links = new Set();
  #delay = 0;
  #swallowing = false;
  #drop;

  constructor(redis) {
    this.#redis = redis;
  }

  /** How many connections are open now. */
  get connections() {
    return this.#links.size;
  }

  async listen() {
    await once(this.#server.listen(0, HOST), "listening");
    this.port = this.#server.address().port;
    this.url = `redis://${HOST}:${this.port}`;
  }

  delay(milliseconds) {
    this.#delay = milliseconds;
  }

  swallow() {
    this.#swallowing = true;
  }

  /**
   * Loses the reply to the next request that matches `request`, and resolves once it has. That
   * connection then stays silent, or with `{ cut: true }` is broken.
   */
  dropNextReply(request = /./, { cut = false } = {}) {
    return new Promise((resolve) => (this.#drop = { request, cut, resolve }));
  }

  cut() {
    for (const link of this.#links) this.#sever(link);
  }

  heal() {
    this.#delay = 0;
    this.#swallowing = false;
  }

  async close() {
    if (!this.#server.listening) return;
    const closed = once(this.#server.close(), "close");
    this.cut();
    await closed;
  }

  #accept(client) {
    const server = connect({ host: HOST, port: this.#redis.port, noDelay: true });
    const link = { client, server, silent: false, drop: undefined, replies: Promise.resolve() };
    this.#links.add(link);
    client.on("data", (bytes) => this.#request(link, bytes));
    server.on("data", (bytes) => this.#reply(link, bytes));
    // An error is followed by `close`.
    client.on("error", () => {}).on("close", () => this.#sever(link));
    server.on("error", () => {}).on("close", () => this.#inTurn(link, () => client.end()));
  }

  #request(link, bytes) {
    link.silent ||= this.#swallowing;
    if (link.silent) return;
    if (this.#drop?.request.test(bytes.toString("latin1"))) {
      link.drop = this.#drop;
      this.#drop = undefined;
    }
    link.server.write(bytes);
  }

  #reply(link, bytes) {
    link.silent ||= this.#swallowing || link.drop !== undefined;
    if (link.drop?.cut) this.#sever(link);
    link.drop?.resolve();
    if (!link.silent) this.#inTurn(link, () => link.client.write(bytes));
  }

  #inTurn(link, deliver) {
    const due = this.#delay > 0 ? sleep(this.#delay, undefined, { ref: false }) : undefined;
    link.replies = link.replies.then(() => due).then(deliver);
  }

  #sever(link) {
    this.#links.delete(link);
    link.client.destroy();
    link.server.destroy();
  }
}
