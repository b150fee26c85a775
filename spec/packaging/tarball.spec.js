import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { cp, mkdir, readFile, symlink, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { ROOT, tempDir } from "../support/files.js";
import { runProcess, spawnProcess } from "../support/process.js";
import { startRedis } from "../support/redis.js";

const SOURCES = ["package.json", "tsconfig.json", "LICENSE", "bin", "lib"];

async function run(cwd, command, args, env) {
  const { code, output, stdout } = await runProcess(command, args, { cwd, env });
  assert.equal(code, 0, output);
  return stdout;
}

describe("the packed package, with only its declared dependencies beside it", () => {
  let manifest, app, home, entries;

  before(async () => {
    manifest = JSON.parse(await readFile(join(ROOT, "package.json"), "utf8"));
    entries = Object.keys(manifest.exports)
      .filter((path) => !path.endsWith(".json"))
      .map((path) => join("ts-sidekiq", path));
    // Packing builds afresh, which must not pull dist/ from under the other specs.
    const checkout = await tempDir({ "dist/stale.js": "" });
    for (const name of SOURCES) await cp(join(ROOT, name), join(checkout, name), { recursive: true });
    await symlink(join(ROOT, "node_modules"), join(checkout, "node_modules"));
    await run(checkout, "npm", ["pack", "--silent", "--offline"]);

    app = await tempDir({ "package.json": '{"type":"module"}' });
    home = join(app, "node_modules/ts-sidekiq");
    await mkdir(home, { recursive: true });
    await run(home, "tar", ["-xzf", join(checkout, `ts-sidekiq-${manifest.version}.tgz`), "--strip-components=1"]);
    for (const name of [...Object.keys({ ...manifest.dependencies, ...manifest.peerDependencies }), "@types/node"]) {
      await mkdir(dirname(join(app, "node_modules", name)), { recursive: true });
      await symlink(join(ROOT, "node_modules", name), join(app, "node_modules", name));
    }
  });

  it("holds nothing left over from an earlier build", () => {
    assert.deepEqual(
      ["dist/index.js", "dist/stale.js"].map((path) => existsSync(join(home, path))),
      [true, false],
    );
  });

  it("gives every entry point to import and to require", async () => {
    const script = `for (const name of ${JSON.stringify(entries)})
      import(name).then((module) => console.log(Object.keys(module).length > 0 && Object.keys(module).every((key) => require(name)[key] === module[key])));`;
    assert.equal(
      await run(app, process.execPath, ["--input-type=commonjs", "-e", script]),
      "true\n".repeat(entries.length),
    );
  });

  it("has types that check in ESM and CommonJS", async () => {
    const source = `${entries.map((name, index) => `export * as entry${index} from "${name}";`).join("\n")}
      import { defineJob } from "ts-sidekiq";
      // @ts-expect-error
      void defineJob("Probe", (id: number) => id).performAsync("text");`;
    for (const name of ["check.mts", "check.cts"]) await writeFile(join(app, name), source);
    const flags = ["--noEmit", "--strict", "--module", "nodenext", "--types", "node"];
    await run(app, join(ROOT, "node_modules/.bin/tsc"), [...flags, "check.mts", "check.cts"]);
  });

  it("lets a project that emits declarations export what it defines", async () => {
    const source = `import * as sidekiq from "ts-sidekiq";
      import { Interactions } from "ts-sidekiq/api";
      export class Report extends sidekiq.PerformLater("Report", { render: true }) {
        static Async = this.async();
        render() {}
      }
      export class Hard extends sidekiq.Job("Hard") { perform() {} }
      export class Flow extends sidekiq.Workflow("Flow") { perform() {} }
      export const Chain = sidekiq.chain("Chain", [sidekiq.defineJob("Probe", (id: number) => id)]);
      export const background = sidekiq.backgroundService(() => ({
        Report: sidekiq.entity(Report, { methods: ["render"], id: () => 1, find: () => new Report() }),
      }));
      export const values = [background(new Report()), Hard.set({}), new Interactions().list()] as const;`;
    await writeFile(join(app, "library.ts"), source);
    const flags = ["--declaration", "--emitDeclarationOnly", "--strict", "--module", "nodenext", "--types", "node"];
    await run(app, join(ROOT, "node_modules/.bin/tsc"), [...flags, "library.ts"]);
  });

  it("names the same types for a compiler that does not read exports", () => {
    const older = Object.entries(manifest.typesVersions["*"]).map(([name, [path]]) => [`./${name}`, path]);
    const newer = Object.entries(manifest.exports).flatMap(([name, { types }]) => (types ? [[name, types]] : []));
    assert.deepEqual([[".", manifest.types], ...older], newer);
  });

  it("has a command that runs TypeScript jobs and prints the Ruby file", async () => {
    const command = join(home, manifest.bin["ts-sidekiq"]);
    const source = `import { defineJob } from "ts-sidekiq";
      export const Probe = defineJob("Probe", (id: number) => id);
      await Probe.performAsync(1);`;
    await writeFile(join(app, "jobs.ts"), source);
    const redis = await startRedis();
    const env = { REDIS_URL: redis.url, LOG_LEVEL: undefined };
    await spawnProcess(command, ["-r", "jobs.ts"], { cwd: app, env }).waitForLog({ msg: "done", class: "Probe" });
    assert.match(await run(app, command, ["ruby"]), /^module TsSidekiq$/m);
  });
});
