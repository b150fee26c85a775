import { randomBytes } from "node:crypto";
import { text } from "node:stream/consumers";
import { listen } from "../support/port.js";

export const newSecret = () => `whsec_${randomBytes(32).toString("base64")}`;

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
