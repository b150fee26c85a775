import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join, posix } from "node:path";
import { ROOT, tempDir } from "./support/files.js";
import { runProcess } from "./support/process.js";
import { runScript } from "./support/script.js";

const LAYERS = `base wire logging redis client job server results transaction interactions limits unique expiry
  define later workflow background http cron iterable ruby telemetry features api web testing cli`.split(/\s+/);

const fileIn = (layer, name = "file") => (layer === "features" ? "lib/features" : `lib/${layer}/${name}`);
const specifier = (from, to) => `./${posix.relative(posix.dirname(from), to)}.js`.replace("./../", "../");

/** Lints files that hold nothing but the given imports, and gives the refused ones for each. */
async function refusedImports(importsByFile) {
  const files = { ".oxlintrc.json": readFileSync(join(ROOT, ".oxlintrc.json"), "utf8") };
  for (const [file, imports] of Object.entries(importsByFile)) {
    files[`${file}.ts`] = imports.map((name) => `import type {} from "${name}";\n`).join("");
  }
  const oxlint = join(ROOT, "node_modules/.bin/oxlint");
  const { stdout } = await runProcess(oxlint, ["--format", "json"], { cwd: await tempDir(files) });
  const faults = JSON.parse(stdout).diagnostics.filter(({ code }) => code.includes("no-restricted-imports"));
  const places = new Set(faults.map(({ filename, labels }) => `${filename}:${labels[0].span.line}`));
  return Object.fromEntries(
    Object.entries(importsByFile).map(([file, imports]) => [
      file,
      imports.filter((_, index) => places.has(`${file}.ts:${index + 1}`)),
    ]),
  );
}

describe("the layers of lib/", () => {
  it("hold every folder", () => {
    const folders = readdirSync(join(ROOT, "lib"), { withFileTypes: true }).filter((entry) => entry.isDirectory());
    const unplaced = folders.map(({ name }) => name).filter((name) => !LAYERS.includes(name));
    assert.deepEqual(unplaced, []);
  });

  it("may import only earlier layers, and only lib/redis the Redis client", async () => {
    const imports = {};
    const expected = {};
    for (const [rank, layer] of LAYERS.entries()) {
      for (const file of [fileIn(layer), fileIn(layer, "nested/file")]) {
        const others = LAYERS.map((other) => specifier(file, fileIn(other, "other")));
        imports[file] = [...others, "redis", "@redis/client"];
        expected[file] = layer === "redis" ? others.slice(rank + 1) : imports[file].slice(rank + 1);
      }
    }
    assert.deepEqual(await refusedImports(imports), expected);
  });

  it("let one feature's Redis operations use another's", async () => {
    const file = "lib/redis/workflow/file";
    assert.deepEqual(await refusedImports({ [file]: ["../results/keys.js"] }), { [file]: [] });
  });

  it("keep the worker, the dashboard and the command out of the main entry point", async () => {
    const heavy = ["./server.js", "./server/launcher.js", "./web/index.js", "./cli/main.js"];
    const refused = await refusedImports({ "lib/index": ["./client/client.js", ...heavy] });
    assert.deepEqual(refused, { "lib/index": heavy });
  });

  it("leave them unloaded by the main entry point, with every library that can wait", async () => {
    const { stdout } = await runScript(`import { Session } from "node:inspector";
      await import("ts-sidekiq");
      const session = new Session();
      session.connect();
      session.on("Debugger.scriptParsed", ({ params }) => console.log(params.url));
      session.post("Debugger.enable");`);
    assert.match(stdout, /dist\/client\/client\.js/);
    assert.equal(stdout.match(/dist\/(server|api|web|testing|cli)\/.*/g), null);
    assert.equal(
      stdout.match(/node_modules\/(@?redis|croner|yaml|@?hono|prom-client|@opentelemetry|yargs|esbuild)\/.*/g),
      null,
    );
  });
});
