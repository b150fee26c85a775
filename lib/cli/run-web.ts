import { once } from "node:events";
import { createServer } from "node:http";
import { isIPv4, isIPv6, type AddressInfo } from "node:net";
import { Stats } from "../api/index.js";
import { logger } from "../logging/logger.js";
import { dashboard, type Auth } from "../web/index.js";
import { UsageError } from "./usage-error.js";
import type { WebArguments } from "./web-command.js";

const CREDENTIALS = "TS_SIDEKIQ_WEB_USERNAME and TS_SIDEKIQ_WEB_PASSWORD";

export async function runWeb({
  port = 7433,
  host: given = "127.0.0.1",
  readOnly,
  allowHost = [],
  name,
}: WebArguments): Promise<number> {
  const host = given.replace(/^\[(.*)\]$/, "$1");
  const inUrl = isIPv6(host) ? `[${host}]` : host;
  const auth = credentials();
  const isLoopback = host === "localhost" || host === "::1" || (isIPv4(host) && host.startsWith("127."));
  if (!isLoopback && auth === "none")
    throw new UsageError(
      `Anyone who can reach ${host} could read and delete your jobs. Set ${CREDENTIALS}, or leave out --host.`,
    );

  // Beyond loopback its names cannot be known, and the password guards it instead.
  const allowedHosts =
    isLoopback || allowHost.length > 0 ? ["localhost", "127.0.0.1", "[::1]", inUrl, ...allowHost] : undefined;
  const server = createServer(dashboard({ auth, readOnly, allowedHosts, name }));
  // A wrong REDIS_URL is better told here than on the first page.
  await Stats.fetch();
  await once(server.listen(port, host), "listening").catch((error: Error) => {
    throw new UsageError(`Cannot listen on ${inUrl}:${port} (${error.message}). Choose another with --port or --host.`);
  });
  const stopped = Promise.race([once(process, "SIGINT"), once(process, "SIGTERM")]);
  logger.info({ url: `http://${inUrl}:${(server.address() as AddressInfo).port}/` }, "dashboard ready");

  await stopped;
  // A change that is under way gets to finish. A second signal ends the process at once.
  await once(server.close(), "close");
  return 0;
}

/** Not flags, which every user of the machine can read. */
function credentials(): Auth {
  const { TS_SIDEKIQ_WEB_USERNAME: username, TS_SIDEKIQ_WEB_PASSWORD: password } = process.env;
  if (!username && !password) return "none";
  if (!username || !password || username.includes(":"))
    throw new UsageError(`Set both ${CREDENTIALS}, with no colon in the name.`);
  return { username, password };
}
