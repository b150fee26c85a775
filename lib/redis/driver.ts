/** What a link needs of a socket that speaks Redis's protocol, and node-redis as the usual one. */

import type { ConnectionOptions } from "node:tls";
import type { RedisClientOptions } from "redis";
import type { Arg } from "./link.js";

export type Endpoint = Omit<ConnectionOptions, "socket"> & { readonly tls: boolean; readonly signal: AbortSignal };

export interface Socket {
  connect(): Promise<unknown>;
  /** With `bytes`, strings come as Buffers. */
  send(args: readonly Arg[], bytes?: boolean): Promise<unknown>;
  /** Whether a rejection is Redis's own answer. */
  isReply(error: unknown): boolean;
  keepsProcessAlive(keeps: boolean): void;
  destroy(): void;
}

/** Loads what it needs, and gives a way to make sockets. */
export type Driver = () => Promise<(endpoint: Endpoint, failed: (fault: unknown) => void) => Socket>;

const AS_BYTES = { typeMapping: { ["$".charCodeAt(0)]: Buffer } };

export const nodeRedis: Driver = async () => {
  // Loading the library takes a fifth of a second, which programs that never reach Redis should not pay.
  const { RedisClient, ErrorReply } = await import("redis");
  return (endpoint, failed) => {
    // createClient would spend 60 ms and 20 MB on a method for every Redis command, and only sendCommand is used.
    const client = new RedisClient({
      RESP: 2,
      socket: { ...endpoint, reconnectStrategy: false } as RedisClientOptions["socket"],
      disableClientInfo: true,
      maintNotifications: "disabled",
      commandOptions: { timeout: 0 },
    });
    client.on("error", failed);
    return {
      connect: () => client.connect(),
      send: (args, bytes) => client.sendCommand(args as Arg[], bytes ? AS_BYTES : undefined),
      isReply: (error) => error instanceof ErrorReply,
      keepsProcessAlive: (keeps) => (keeps ? client.ref() : client.unref()),
      destroy: () => client.destroy(),
    };
  };
};
