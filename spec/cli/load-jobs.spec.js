import assert from "node:assert/strict";
import { symlink } from "node:fs/promises";
import { join } from "node:path";
import { project } from "../support/project.js";
import { useRedis } from "../support/redis.js";
import { pushRaw } from "../support/server.js";
import { runCli, startWorker } from "../support/worker.js";

const KINDS = { "an ESM": { type: "module" }, "a CommonJS": { type: "commonjs" } };

/** A module whose job logs the value of an expression. */
const probe = (expression, head = "") => `${head}
  import { defineJob, logger } from "ts-sidekiq";
  export const Probe = defineJob("Probe", async () => logger.info({ value: await (${expression}) }, "probed"));`;

const job = (name) => `import { defineJob } from "ts-sidekiq"; export default defineJob("${name}", () => {});`;

describe("ts-sidekiq -r", () => {
  const redis = useRedis({ configure: false });

  async function valueOf(files, paths = ["jobs.ts"]) {
    const cwd = await project(files);
    const worker = await startWorker(
      redis,
      paths.flatMap((path) => ["-r", path]),
      { cwd },
    );
    await pushRaw(redis, {});
    const line = await worker.waitForLog({ msg: /^(probed|fail)$/ });
    assert.equal(line.err, undefined);
    assert.equal(worker.stderr, "");
    return JSON.parse(JSON.stringify(line.value).replaceAll(cwd, ""));
  }

  async function refusal(files, path = "jobs.ts") {
    const { code, stderr } = await runCli(redis, ["-r", path], { cwd: await project(files) });
    assert.equal(code, 1);
    return stderr;
  }

  for (const [kind, manifest] of Object.entries(KINDS)) {
    describe(`in ${kind} project`, () => {
      const valueIn = (files, paths) => valueOf({ "package.json": manifest, ...files }, paths);

      it("runs syntax that needs a compiler, with standard decorators", async () => {
        const head = `
          import { Shape } from "./types";
          enum Colour { Red, Green }
          const enum Size { Large = "L" }
          namespace Tally { export let count = 2; }
          const twice = (method: any, context: ClassMethodDecoratorContext) =>
            function (this: any) { return [context.kind, method.call(this) * 2]; };
          const marked = (Class: any, context: ClassDecoratorContext) => void (Class.mark = context.name);
          export @marked class Box<T> implements Shape {
            static self = Box;
            accessor label = "box" satisfies string;
            constructor(private readonly width: number) {}
            @twice area() { return this.width; }
          }
          let isDisposed = false;
          { using _ = { [Symbol.dispose]: () => (isDisposed = true) }; }`;
        const values = "[Colour[1], Size.Large, Tally.count, new Box(4).area(), Box.mark, Box.name, isDisposed]";
        assert.deepEqual(await valueIn({ "jobs.ts": probe(values, head), "types.ts": "export interface Shape {}" }), [
          "Green",
          "L",
          2,
          ["method", 8],
          "Box",
          "Box",
          true,
        ]);
      });

      for (const emitDecoratorMetadata of [false, true]) {
        it(`runs experimental decorators ${emitDecoratorMetadata ? "with" : "without"} metadata`, async () => {
          const head = `
            const seen: string[] = [];
            const types: unknown[] = [];
            (Reflect as any).metadata = (_: string, type: any) => () => void types.push(type?.name ?? type?.map((item: any) => item.name));
            const note = (_: any, key?: string, more?: any) => void seen.push(key + ":" + typeof more);
            const doubled = (_: any, __: string, { value }: PropertyDescriptor) => ({ value: () => value() * 2 });
            class Db { url = "db"; }
            class Base { constructor() { (this as any).name = "kept"; } }
            @note class Service extends Base {
              @note name!: string;
              url = this.db.url;
              constructor(@note private db: Db) { super(); }
              @doubled two(): number { return 1; }
              where() { return new Error().stack!.split("\\n")[1]!.match(/jobs.ts:\\d+/)![0]; }
            }
            const service = new Service(new Db());`;
          const compilerOptions = { target: "ES2021", experimentalDecorators: true, emitDecoratorMetadata };
          const values = "[seen, types, service.name, service.url, service.two(), Service.name, service.where()]";
          assert.deepEqual(await valueIn({ "jobs.ts": probe(values, head), "tsconfig.json": { compilerOptions } }), [
            ["name:undefined", "undefined:number", "undefined:undefined"],
            emitDecoratorMetadata ? ["String", "Number", [], "Function", ["Db"]] : [],
            "kept",
            "db",
            2,
            "Service",
            "jobs.ts:14",
          ]);
        });
      }

      it("finds imports as TypeScript does, and evaluates each module once", async () => {
        const head = `
          import { state } from "./state";
          import { state as byJs } from "./state.js";
          import { state as byTs } from "./state.ts";
          import { state as byPath } from "@app/state";
          import { state as byIndex } from "./folder";
          import { state as byBase } from "src/folder/index";
          import settings from "./settings.json";
          import { EventEmitter } from "events";`;
        const values = `Promise.all([import("./lazy"), import("./lazy.js")]).then((lazy) => [
          new Set([state, byJs, byTs, byPath, byIndex, byBase, ...lazy.map((one) => one.state)]).size,
          state.from, lazy[1].default, settings.port, EventEmitter.name])`;
        const files = {
          "base.json": { compilerOptions: { baseUrl: ".", paths: { "@app/*": ["src/*"] } } },
          "tsconfig.json": '\uFEFF{\r\n  // A comment\r\n  "extends": "./base.json",\r\n}',
          "events/index.ts": "throw new Error('a built-in module comes first')",
          "src/jobs.ts": probe(values, head),
          "src/state.ts": 'export const state = { from: "source" };',
          "src/state.js": 'throw new Error("a stale build")',
          "src/folder/index.ts": 'export * from "../state"; import "./inner/sibling";',
          "src/folder/inner/sibling.ts": 'import ".";',
          "src/folder/inner/index.ts": "export {};",
          "src/folder/inner.ts": 'throw new Error("a dot means the folder")',
          "src/lazy.ts": 'export { state } from "./state"; export default "lazy";',
          "src/settings.json": { port: 7 },
        };
        assert.deepEqual(await valueIn(files, ["src/jobs.ts"]), [1, "source", "lazy", 7, "EventEmitter"]);
      });

      it("mixes the two formats, and loads packages of either", async () => {
        const head = `
          import { count } from "./old.cts";
          import plain from "./plain.cjs";
          import modern from "modern";
          import classic from "classic";`;
        const files = {
          "tsconfig.json": { compilerOptions: { module: "NodeNext" } },
          "jobs.ts": probe(
            'import("./new.mjs").then((late) => [count === late.count, late.label, plain, modern, classic()])',
            head,
          ),
          "old.cts": 'export * from "./count.cjs"; export default "label";',
          "count.cts": "export const count: object = {};",
          "new.mts": 'await 0; export { count, default as label } from "./old.cjs";',
          "plain.cjs": "module.exports = 1;",
          "node_modules/modern/package.json": { type: "module", exports: "./index.js" },
          "node_modules/modern/index.js": "export default 2;",
          "node_modules/classic/index.js": "module.exports = () => 3;",
        };
        assert.deepEqual(await valueIn(files), [true, "label", 1, 2, 3]);
      });

      it("gives true paths and line numbers, in a file saved on Windows", async () => {
        const head = `\uFEFF#!/usr/bin/env node\r\ninterface Gone {\r\n}\r\nconst stack = new Error().stack!;\r\n`;
        const values = "[stack.match(/jobs.ts:\\d+/)![0], import.meta.dirname, import.meta.url.split('/').at(-1)]";
        const files = { "my app#1/jobs.ts": probe(values, head) };
        assert.deepEqual(await valueIn(files, ["my app#1"]), ["jobs.ts:4", "/my app#1", "jobs.ts"]);
      });

      it("takes top-level await in the file that it is given", async () => {
        const head = 'import { two } from "./two"; const value: number = await Promise.resolve(two);';
        assert.equal(await valueIn({ "jobs.ts": probe("value", head), "two.ts": "export const two = 2;" }), 2);
      });

      it("names the file and line of a syntax error, and of an error at load", async () => {
        const files = { "package.json": manifest, "jobs.ts": 'import "./broken";' };
        assert.match(
          await refusal({ ...files, "broken.ts": "\nconst a: = 1;" }),
          /^ts-sidekiq: Cannot load jobs.ts:\nSyntaxError: Unexpected "="\n {4}at .*broken.ts:2:10\n$/,
        );
        assert.match(
          await refusal({ ...files, "broken.ts": 'type A = 1;\n\nthrow new Error("no DATABASE_URL");' }),
          /Cannot load jobs.ts:\nError: no DATABASE_URL\n.*broken.ts:3:7/,
        );
      });
    });
  }

  it("runs CommonJS TypeScript in its old idioms", async () => {
    const source = `
      import sidekiq = require("ts-sidekiq");
      import { named } from "opaque";
      const { two } = require("./two");
      export = { Probe: sidekiq.defineJob("Probe", () => sidekiq.logger.info({ value: [two, named, __filename] }, "probed")) };`;
    const files = {
      "package.json": {},
      "jobs.ts": source,
      "two.ts": "export const two = 2;",
      "node_modules/opaque/index.js": "Object.assign(exports, { ['na' + 'med']: 3 });",
    };
    assert.deepEqual(await valueOf(files), [2, 3, "/jobs.ts"]);
  });

  it("says what to do about top-level await that CommonJS imports", async () => {
    const files = { "package.json": {}, "jobs.ts": 'import "./db";', "db.ts": "await 0; export {};" };
    assert.match(await refusal(files), /Set "type": "module" in package.json.*\n.*db.ts:1:1/);
  });

  it("leaves JavaScript to Node, and loads no compiler for it", async () => {
    const source = `const { defineJob, logger } = require("ts-sidekiq");
      const value = () => Object.keys(require.cache).filter((path) => /esbuild|tsconfig|oxc/.test(path));
      module.exports = defineJob("Probe", () => logger.info({ value: value() }, "probed"));`;
    assert.deepEqual(await valueOf({ "package.json": {}, "jobs.js": source }, ["jobs.js"]), []);
  });

  it("loads its arguments in order", async () => {
    const files = {
      "setup.ts": 'process.env.SET_UP = "yes";',
      "jobs.js": probe("early", "const early = process.env.SET_UP;"),
    };
    assert.equal(await valueOf(files, ["setup.ts", "jobs.js"]), "yes");
  });

  it("loads a folder's modules at any depth, and passes over what is no job", async () => {
    const never = 'throw new Error("loaded")';
    const cwd = await project({
      "jobs/a.ts": job("A"),
      "jobs/a.js": never,
      "jobs/deep/er/b.mjs": job("B"),
      "jobs/c.cts": job("C"),
      "jobs/index.ts": 'export { default as A } from "./a.js"; export * as deep from "./deep/er/b.mjs";',
      ...Object.fromEntries(
        [
          "a.spec.ts",
          "a.test.js",
          "a.d.ts",
          "a.js.map",
          "README.md",
          "._a.ts",
          "__tests__/a.ts",
          "__mocks__/a.ts",
          "node_modules/x/index.js",
        ].map((name) => [`jobs/${name}`, never]),
      ),
    });
    await symlink(join(cwd, "jobs"), join(cwd, "jobs/loop"));
    await symlink(join(cwd, "gone"), join(cwd, "jobs/dangling"));
    const worker = await startWorker(redis, ["-r", "jobs/", "-r", "./jobs/a.ts"], { cwd });
    for (const name of ["A", "B", "C"]) await pushRaw(redis, { class: name });
    await worker.waitForLogs({ msg: "done" }, 3);
  });

  describe("refuses to boot, naming the files,", () => {
    it("when the path is missing or is not a module", async () => {
      assert.match(await refusal({}, "jbos"), /^ts-sidekiq: -r jbos: there is no such file or folder in \//);
      assert.match(await refusal({ "jobs.rb": "" }, "jobs.rb"), /-r jobs.rb: a worker loads .ts and .js files/);
    });

    it("when it finds no jobs", async () => {
      const remote = 'import { remoteJob } from "ts-sidekiq"; export const Charge = remoteJob("Charge");';
      const stderr = await refusal({ "jobs/a.js": remote, "jobs/b.js": "export const x = 1;" }, "jobs");
      assert.match(stderr, /^ts-sidekiq: No jobs found in jobs\/a.js, jobs\/b.js\./);
    });

    it("when two jobs share a wire name", async () => {
      const stderr = await refusal({ "jobs/a.js": job("Same"), "jobs/b.js": job("Same") }, "jobs");
      assert.match(stderr, /^ts-sidekiq: Two jobs are named "Same": jobs\/a.js \(default\) and jobs\/b.js \(default\)/);
    });

    it("when a subclass inherits a wire name", async () => {
      const files = {
        "base.js": 'import { Job } from "ts-sidekiq"; export class Base extends Job("Base") { perform() {} }',
        "jobs.js": 'import { Base } from "./base.js"; export class Child extends Base {}',
      };
      assert.match(await refusal(files, "jobs.js"), /^ts-sidekiq: jobs.js \(Child\): Child inherits the name "Base"/);
    });
  });
});
