// Serves the dashboard on a free loopback port, and talks to it as a browser would.
import { once } from "node:events";
import { request } from "node:http";
import { text } from "node:stream/consumers";
import { dashboard } from "ts-sidekiq/web";
import { listen } from "../support/port.js";

export async function serveDashboard(options) {
  return visitor(`${await listen(dashboard({ auth: "none", ...options }))}/`);
}

/** Not `fetch`, which keeps Host and Origin to itself. */
async function send(url, { body, ...options }) {
  const [response] = await once(request(url, { ...options, agent: false }).end(body), "response");
  return { status: response.statusCode, headers: response.headers, body: await text(response) };
}

export function visitor(root) {
  const get = (page, headers) => send(new URL(page, root), { headers });
  const post = (fields, headers = { "sec-fetch-site": "same-origin" }, page = "change") =>
    send(new URL(page, root), {
      method: "POST",
      headers: { "content-type": "application/x-www-form-urlencoded", ...headers },
      body: new URLSearchParams(fields).toString(),
    });
  return {
    root,
    get,
    post,
    /** The words of a page, after any redirect. */
    async read(page) {
      const { headers, body } = await get(page);
      return headers.location ? this.read(headers.location) : wordsOf(body);
    },
  };
}

const ENTITIES = { "&amp;": "&", "&lt;": "<", "&gt;": ">", "&quot;": '"', "&#39;": "'" };
const unescaped = (html) => html.replaceAll(/&\w+;|&#39;/g, (entity) => ENTITIES[entity]);

export function wordsOf(html) {
  const main = html.slice(html.indexOf("<main"), html.indexOf("</main>"));
  return unescaped(main.replaceAll(/<[^>]*>/g, " ").replaceAll(/\s+/g, " "));
}

export function linksOf(html) {
  return [...html.matchAll(/<a\s[^>]*href="([^"#]+)"/g)].map(([, href]) => unescaped(href));
}

export const PAGES = "./ busy queues scheduled retries dead failures metrics interactions workflows cron".split(" ");
