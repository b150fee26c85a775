import * as v from "valibot";
import { timeoutSchema, toMilliseconds, type Duration } from "../base/duration.js";
import { optionsSchema, wholeNumberSchema } from "../base/validate.js";

export { describeTarget } from "./target.js";

export interface TlsOptions {
  /** PEM text of the authority to trust, for every connection. */
  ca?: string | Buffer;
  cert?: string | Buffer;
  key?: string | Buffer;
  servername?: string;
  rejectUnauthorized?: boolean;
}

export interface SentinelOptions {
  /** The primary's name in the sentinels' configuration. */
  name: string;
  nodes: readonly { host: string; port: number }[];
  /** The sentinels' own credentials. The primary's go beside `sentinel`, or in `url`. */
  username?: string;
  password?: string;
}

export interface RedisOptions {
  /** `redis://`, `rediss://` or `unix://`. Defaults to the variable that REDIS_PROVIDER names, then REDIS_URL. */
  url?: string;
  username?: string;
  password?: string;
  db?: number;
  tls?: TlsOptions;
  sentinel?: SentinelOptions;
  /** How long Redis may stay silent before a call fails. Defaults to 4 s. */
  timeout?: Duration;
}

export type Address = { readonly host: string; readonly port: number } | { readonly path: string };

/** Options with the environment and the URL folded in. Plain data, so that it can go to another thread. */
export interface Settings {
  readonly address: Address;
  readonly username?: string;
  readonly password?: string;
  readonly db: number;
  readonly tls?: TlsOptions;
  readonly sentinel?: SentinelOptions;
  readonly timeoutMs: number;
}

const text = v.optional(v.string());
const pem = v.optional(
  v.pipe(
    v.union([v.string(), v.instance(Buffer)]),
    v.transform(String),
    v.includes("-----BEGIN", "is not PEM text. Pass the file's contents, not its path."),
  ),
);

const URL_EXAMPLE = '{ url: "redis://HOST:PORT" }';

export const redisOptionsSchema = optionsSchema(
  {
    url: text,
    username: text,
    password: text,
    db: v.optional(wholeNumberSchema(0)),
    tls: v.optional(
      optionsSchema({ ca: pem, cert: pem, key: pem, servername: text, rejectUnauthorized: v.optional(v.boolean()) }),
    ),
    sentinel: v.optional(
      optionsSchema({
        name: v.string(),
        nodes: v.pipe(
          v.array(optionsSchema({ host: v.string(), port: wholeNumberSchema(1, 65_535) })),
          v.nonEmpty("must list a sentinel"),
        ),
        username: text,
        password: text,
      }),
    ),
    timeout: v.optional(timeoutSchema),
  },
  {
    example: URL_EXAMPLE,
    instead: new Map(["host", "port"].map((part) => [part, `Give it in the URL: ${URL_EXAMPLE}.`])),
  },
);

export function resolveSettings(options: RedisOptions = {}): Settings {
  const [source, url] = options.url === undefined ? urlFromEnvironment() : ["redis.url", options.url];
  const parsed = parseUrl(url, source);
  return {
    address: parsed.address,
    username: options.username ?? parsed.username,
    password: options.password ?? parsed.password,
    db: options.db ?? parsed.db,
    tls: options.tls ?? parsed.tls,
    sentinel: options.sentinel,
    timeoutMs: toMilliseconds(options.timeout ?? "4s"),
  };
}

function urlFromEnvironment(): [source: string, url: string] {
  const provider = process.env.REDIS_PROVIDER;
  if (!provider) return ["REDIS_URL", process.env.REDIS_URL || "redis://localhost:6379"];
  if (!/^\w+$/.test(provider)) {
    throw new TypeError(
      "REDIS_PROVIDER must be the name of the variable that holds the URL, not the URL. Put a URL in REDIS_URL.",
    );
  }
  const url = process.env[provider];
  if (!url) throw new TypeError(`REDIS_PROVIDER names ${provider}, which is not set`);
  return [provider, url];
}

/** No error here quotes the URL or keeps it as a cause, since it may hold a password. */
function parseUrl(given: string, source: string): Omit<Settings, "timeoutMs"> {
  const refuse = (problem: string): never => {
    throw new TypeError(
      `${source} ${problem}. Write redis://[user:password@]host:port/db, rediss://… for TLS or unix:///path, and percent-encode the password.`,
    );
  };
  // The URL parser takes credentials only before a host.
  const url = URL.parse(given.trim().replace(/^unix:\/\/([^/]*@)?\//, "unix://$1socket/")) ?? refuse("is not a URL");
  if (!["redis:", "rediss:", "unix:"].includes(url.protocol)) refuse("is not a Redis URL");
  const isSocket = url.protocol === "unix:";
  // The parser would take part of the password for the host, and errors name the host.
  if (`${url.hash}${url.search}`.includes("@")) refuse('has a "#" or a "?" in its password');
  const db = url.searchParams.get("db") ?? (isSocket ? "" : url.pathname.replaceAll(/^\/|\/$/g, ""));
  if (!/^\d*$/.test(db)) refuse("has a db that is not a number");
  const decode = (part: string): string => {
    try {
      return decodeURIComponent(part);
    } catch {
      return refuse('has a stray "%"');
    }
  };
  const host = url.hostname.replaceAll(/^\[|\]$/g, "") || "localhost";
  return {
    address: isSocket ? { path: decode(url.pathname) } : { host, port: Number(url.port || 6379) },
    username: decode(url.username) || undefined,
    password: decode(url.password) || undefined,
    db: Number(db),
    tls: url.protocol === "rediss:" ? {} : undefined,
  };
}
