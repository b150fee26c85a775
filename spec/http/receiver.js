import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { onCleanup } from "../support/cleanup.js";
import { HOST } from "../support/port.js";

export const newSecret = () => `whsec_${randomBytes(32).toString("base64")}`;

/** Serves a listener on loopback until the test ends, and gives its URL. */
export async function listen(listener) {
  const server = createServer(listener).listen(0, HOST);
  await once(server, "listening");
  onCleanup(() => {
    server.closeAllConnections();
    return once(server.close(), "close");
  });
  return `http://${HOST}:${server.address().port}`;
}

/** A server that notes its requests. `answer` gets the response and the request's note. */
export async function startReceiver(answer = (response) => response.end()) {
  const requests = [];
  const url = await listen(async (request, response) => {
    const { method, url: path, headers } = request;
    requests.push({ method, path, headers, body: await text(request), at: performance.now() });
    answer(response, requests.at(-1));
  });
  return { url, requests };
}
