/**
 * A socket for a few short commands with text arguments. A thread shares no modules with its process, and a second
 * copy of node-redis would add a quarter to every worker's memory just to renew a lease.
 */

import { once } from "node:events";
import { connect, type NetConnectOpts } from "node:net";
import { connect as connectSecurely } from "node:tls";
import type { Driver, Endpoint, Socket } from "./driver.js";

class Refusal extends Error {}

type Parsed = [reply: unknown, end: number];

export const bareDriver: Driver = () => Promise.resolve(bareSocket);

function bareSocket(endpoint: Endpoint, failed: (fault: unknown) => void): Socket {
  const socket = endpoint.tls ? connectSecurely(endpoint) : connect(endpoint as NetConnectOpts);
  const waiting: { resolve(reply: unknown): void; reject(fault: unknown): void }[] = [];
  let unread = Buffer.alloc(0);

  socket.setNoDelay().on("error", failed);
  socket.on("close", () => {
    const fault = new Error("Socket closed unexpectedly");
    failed(fault);
    for (const call of waiting.splice(0)) call.reject(fault);
  });
  socket.on("data", (chunk: Buffer) => {
    unread = Buffer.concat([unread, chunk]);
    for (let parsed; (parsed = parseReply(unread, 0)); unread = unread.subarray(parsed[1])) {
      const call = waiting.shift();
      if (parsed[0] instanceof Error) call?.reject(parsed[0]);
      else call?.resolve(parsed[0]);
    }
  });

  return {
    connect: () => once(socket, endpoint.tls ? "secureConnect" : "connect"),
    send: (args) =>
      new Promise((resolve, reject) => {
        if (socket.destroyed) return reject(new Error("the connection was closed"));
        waiting.push({ resolve, reject });
        const parts = args.map((arg) => `$${Buffer.byteLength(arg)}\r\n${arg.toString()}\r\n`);
        socket.write(`*${args.length}\r\n${parts.join("")}`);
      }),
    isReply: (error) => error instanceof Refusal,
    keepsProcessAlive: (keeps) => (keeps ? socket.ref() : socket.unref()),
    destroy: () => void socket.destroy(),
  };
}

/** Reads one RESP2 value, or gives undefined if some of it has yet to arrive. */
export function parseReply(bytes: Buffer, start: number): Parsed | undefined {
  const lineEnd = bytes.indexOf("\r\n", start);
  if (lineEnd === -1) return undefined;
  const type = String.fromCharCode(bytes[start]!);
  const line = bytes.toString("utf8", start + 1, lineEnd);
  const size = Number(line);
  let end = lineEnd + 2;

  if (type === "+") return [line, end];
  if (type === "-") return [new Refusal(line), end];
  if (!":$*".includes(type) || !Number.isInteger(size)) return [new Error("its answer is not Redis's"), bytes.length];
  if (type === ":") return [size, end];
  if (size < 0) return [null, end];
  if (type === "$")
    return bytes.length < end + size + 2 ? undefined : [bytes.toString("utf8", end, end + size), end + size + 2];

  const items: unknown[] = [];
  while (items.length < size) {
    const item = parseReply(bytes, end);
    if (!item) return undefined;
    items.push(item[0]);
    end = item[1];
  }
  return [items, end];
}
