// Finds a loopback port that nothing listens on.
//
//   const port = await freePort();
import { randomInt } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:net";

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
