import { createHash } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { extname } from "node:path";

const TYPES: Record<string, string> = {
  ".css": "text/css; charset=utf-8",
  ".js": "text/javascript; charset=utf-8",
  ".svg": "image/svg+xml",
};

let loaded: { readonly files: Map<string, string>; readonly version: string } | undefined;

function load(): NonNullable<typeof loaded> {
  if (loaded) return loaded;
  const folder = new URL("../../lib/web/assets/", import.meta.url);
  const { resolve } = createRequire(import.meta.url);
  const files = new Map(readdirSync(folder).map((name) => [name, readFileSync(new URL(name, folder), "utf8")]));
  files.set("uplot.js", readFileSync(resolve("uplot/dist/uPlot.esm.js"), "utf8"));
  files.set("uplot.css", readFileSync(resolve("uplot/dist/uPlot.min.css"), "utf8"));
  const version = createHash("sha1")
    .update([...files.values()].join())
    .digest("hex")
    .slice(0, 10);
  return (loaded = { files, version });
}

/** The path changes whenever any of the files does, so a browser can keep them for ever. */
export function assetPath(name: string): string {
  return `assets/${load().version}/${name}`;
}

export function serveAsset(version: string, name: string): Response | undefined {
  const text = load().files.get(name);
  if (text === undefined) return undefined;
  const caching = version === load().version ? "private, max-age=31536000, immutable" : "no-store";
  return new Response(text, { headers: { "content-type": TYPES[extname(name)]!, "cache-control": caching } });
}
