import { currentClient, type Client } from "../client/client.js";
import type { Connection } from "../redis/connection.js";

export interface Source {
  /** The Redis to look at. By default it is the one that jobs are pushed to. */
  readonly client?: Client;
}

export function clientOf({ client }: Source): Client {
  return client ?? currentClient();
}

export function connectionOf(source: Source): Connection {
  return clientOf(source).connection;
}
