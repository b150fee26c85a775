// Ports on loopback.
//
//   const port = await freePort();           // one that nothing listens on
//   const origin = await listen(listener);   // an HTTP server, closed after the test
import { randomInt } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { onCleanup } from "./cleanup.js";

export const HOST = "127.0.0.1";

export async function freePort() {
  for (;;) {
    // Below the ephemeral range, so no outgoing connection takes it while its server restarts.
    const port = randomInt(12_000, 32_000);
    const server = createServer().listen(port, HOST);
    try {
      await once(server, "listening");
      await once(server.close(), "close");
      return port;
    } catch (error) {
      if (error.code !== "EADDRINUSE") throw error;
    }
  }
}

export async function listen(listener) {
  const server = createServer(listener).listen(0, HOST);
  await once(server, "listening");
  onCleanup(() => {
    server.closeAllConnections();
    return once(server.close(), "close");
  });
  return `http://${HOST}:${server.address().port}`;
}
