import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { pushBulk } from "ts-sidekiq";
import { renderErb } from "#lib/cli/config/erb.js";
import { environmentName, readSidekiqYml } from "#lib/cli/config/sidekiq-yml.js";
import { eventually } from "../support/eventually.js";
import { fixture, tempDir } from "../support/files.js";
import { useRedis } from "../support/redis.js";
import { runRuby } from "../support/ruby.js";
import { runCli, startWorker } from "../support/worker.js";

const SAMPLE = fixture("rails/sidekiq.yml");

async function read(text, env = {}) {
  const path = join(await tempDir({ "sidekiq.yml": text }), "sidekiq.yml");
  return JSON.parse(JSON.stringify(readSidekiqYml(path, "production", env)));
}

describe("sidekiq.yml", () => {
  const redis = useRedis();
  const queues = [["critical", 3], ["default", 2], "low"];

  it("lays the environment's section over the rest", () => {
    assert.deepEqual(readSidekiqYml(SAMPLE, "development", {}), {
      queues,
      concurrency: 5,
      timeout: "8000ms",
    });
    assert.deepEqual(readSidekiqYml(SAMPLE, "production", { WORKERS: "7" }), {
      queues,
      concurrency: 7,
      timeout: "8000ms",
      tag: "shop",
      capsules: { serial: { queues: ["ledger"], concurrency: 1 } },
    });
  });

  it("chooses the environment as Sidekiq does, and then by NODE_ENV", () => {
    const all = [{}, { NODE_ENV: "a" }, { NODE_ENV: "a", RAILS_ENV: "b" }, { RAILS_ENV: "b", APP_ENV: "c" }];
    assert.deepEqual(all.map(environmentName), ["development", "a", "b", "c"]);
  });

  it("reads the same however the file was saved", async () => {
    const text = readFileSync(SAMPLE, "utf8");
    for (const variant of [
      `\uFEFF${text}`,
      text.replaceAll("\n", "\r\n"),
      text.replaceAll("\n", "\r"),
      text.replaceAll(/^( *):/gm, "$1"),
      `${text}...\n`,
    ])
      assert.deepEqual(await read(variant), await read(text));
  });

  for (const [text, expected] of [
    ["", {}],
    ["queues: mail\nconcurrency: '3'\nlabels: eu", { queues: ["mail"], concurrency: 3, labels: ["eu"] }],
    [':queues: [[:a, "2"], [b], "c, 3", [d, 0], 2024]', { queues: [["a", 2], "b", ["c", 3], "d", "2024"] }],
    [':concurrency: <%= ENV["UNSET"] %>\n:production:\n:verbose: no', { verbose: false }],
    ["concurrency: 1\nconcurrency: 2\nstaging:\n  concurrency: many", { concurrency: 2 }],
    ["base: &base\n  :concurrency: 1\nproduction:\n  concurrency: 2\n  <<: *base", { concurrency: 1 }],
    [
      "a: &a {tag: a}\nb: &b {tag: b, timeout: 1}\nc: &c {concurrency: 2}\n<<: [*a, *b]\n<<: *c",
      { tag: "a", timeout: "1000ms", concurrency: 2 },
    ],
    ["# tag: <%= Rails.env %>\n<%# a note -%>\ntimeout: 0.5", { timeout: "500ms" }],
  ]) {
    it(`reads ${JSON.stringify(text)}`, async () => assert.deepEqual(await read(text), expected));
  }

  for (const [text, message] of [
    ["\n\n:concurrency: <%= Etc.nprocessors %>", /sidekiq.yml, line 3: <%= Etc.nprocessors %> needs Ruby/],
    ["queues:\n<% if true %>\n - a\n<% end %>", /line 2: <% if true %> needs Ruby/],
    ['tag: <%= "#{1}" %>', /line 1: .* needs Ruby/],
    ['tag: <%= ENV["A"]\nqueues: [a]', /line 1: .* needs Ruby/],
    ['tag: <%= ENV.fetch("TAG") %>', /line 1: .* has no default, and TAG is not set/],
    ["queues:\n\t- a", /is not valid YAML: .* line 2/],
    ["queues:\n  - a: 2", /"queues.0" must be a queue, as in default, \[default, 2\]/],
    ["queues: [[a, heavy]]", /"queues.0.1" must be a whole number/],
    ["tag:\u00A0a\nqueues: [a]", /line 1.*no-break space/],
    ["queues: []", /needs at least one queue/],
    ["concurrency: 0", /"concurrency" must be a whole number from 1 to 10000, but got 0/],
    ["capsules:\n  one:\n    concurrency: 1", /"capsules.one.queues" is required/],
    ["production: &a\n  <<: *a", /in a cycle/],
    ["- default", /expected settings/],
    [Buffer.from("\uFEFFconcurrency: 5", "utf16le"), /cannot read it as UTF-8/],
  ]) {
    it(`refuses ${JSON.stringify(String(text))}`, () => assert.rejects(read(text), { name: "UsageError", message }));
  }

  it("looks up ENV just as Ruby's ERB does", async () => {
    const env = { SET: "12", BLANK: "" };
    const forms = ["SET", "BLANK", "UNSET"].flatMap((name) => [
      `<%= ENV["${name}"] %>`,
      `<%=ENV['${name}']||5%>`,
      `<%= ENV.fetch("${name}", 1_000) -%>\nx`,
      `<%= ENV.fetch "${name}", "a" %>`,
      `<%= ENV.fetch("${name}") { ENV.fetch("SET") }.to_i %>`,
      `<%= (ENV["${name}"] || ENV["UNSET"] || "3").to_i %>`,
      `<%= ENV["${name}"].presence || 4 %>`,
      `<%= ENV["${name}"]&.to_i || 4 %> <%= ENV["${name}"].to_i %>`,
      `<%= Integer(ENV["${name}"].presence || 6) %> <%% kept`,
    ]);
    const code =
      'require "erb"; require "active_support/all"; input.map { |form| ERB.new(form, trim_mode: "-").result }';
    assert.deepEqual(
      forms.map((form) => renderErb(form, "file", env)),
      await runRuby(redis, code, { input: forms, env }),
    );
  });

  describe("given to a worker", () => {
    const flags = ["-r", fixture("rails/jobs.js"), "-C", SAMPLE];

    it("runs each capsule with its own slots, and the hooks once around them all", async () => {
      await pushBulk({ class: "Turn", queue: "ledger", args: [[], [], [], []] });
      const worker = await startWorker(redis, [...flags, "-e", "production"]);
      await worker.waitForLog({ msg: "ready", concurrency: 25 });
      await eventually(async () => (await redis.client.get("stat:processed")) === "4");
      await worker.stop();
      const seen = (name) => worker.logs.filter(({ msg }) => msg === name);
      assert.deepEqual(
        seen("ready").map((line) => [line.queues, line.concurrency]),
        [
          [["ledger"], 1],
          [["critical", "default", "low"], 25],
        ],
      );
      assert.deepEqual(
        seen("turn").map(({ running }) => running),
        [1, 1, 1, 1],
      );
      assert.deepEqual([seen("onStartup").length, seen("onShutdown").length], [1, 1]);
      assert.equal(await redis.client.exists(["processes", "ts-sidekiq:leases"]), 0);
    });

    it("yields to flags, and -q to the exclusion of its capsules", async () => {
      const { ready } = await startWorker(redis, [...flags, "-q", "node", "-c", "2"], {
        env: { RAILS_ENV: "production" },
      });
      assert.deepEqual([ready.queues, ready.concurrency], [["node"], 2]);
      assert.equal(JSON.parse(await redis.client.hGet(ready.identity, "info")).tag, "shop");
    });

    it("sets the default number of retries and the size of the dead set", async () => {
      const cwd = await tempDir({ "node.yml": ":max_retries: 0\n:dead_max_jobs: 2\n:dead_timeout_in_seconds: 86400" });
      await pushBulk({ class: "Missing", args: [[1], [2], [3]] });
      await startWorker(redis, [...flags, "-C", "node.yml"], { cwd });
      await eventually(async () => (await redis.client.get("stat:failed")) === "3");
      assert.deepEqual([await redis.client.zCard("retry"), await redis.client.zCard("dead")], [0, 2]);
    });

    it("is read only when named, and must then exist", async () => {
      const cwd = await tempDir({ "config/sidekiq.yml": "queues: [ruby]" });
      assert.deepEqual((await startWorker(redis, flags.slice(0, 2), { cwd })).ready.queues, ["default"]);
      const { code, stderr } = await runCli(redis, [...flags, "-C", "missing.yml"]);
      assert.deepEqual([code, /-C missing.yml: there is no such file/.test(stderr)], [1, true]);
    });
  });
});
