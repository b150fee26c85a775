// Real Ruby Sidekiq (6.4, 7 or 8) on a private Redis. SIDEKIQ_RUBY names another Ruby command.
//
//   const size = await runRuby(redis, "Sidekiq::Queue.new(input).size", { input: "low" });
//
//   const sidekiq = await startSidekiq(redis, { file: fixture("jobs.rb"), queues: ["low"] });
//   await sidekiq.waitForLog((log) => log.msg === "done" && log.ctx.jid === jid);
//
//   const pages = await renderPages(redis, ["/busy", "/retries"]);   // pages["/busy"].status, .body
//   await postForm(redis, "/busy", { quiet: "1", identity });
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { ROOT, tempDir } from "./files.js";
import { runProcess, spawnProcess } from "./process.js";

const [RUBY, ...RUBY_ARGS] = (process.env.SIDEKIQ_RUBY || "ruby").trim().split(/\s+/);
const script = (name) => join(ROOT, "spec/support/ruby", name);

/**
 * Gives the value of the code's last expression, through JSON. Sidekiq and its API are loaded, then
 * `file` if given, and the option `input` is the local variable `input`. Rejects if Ruby raises.
 */
export async function runRuby(redis, code, { input, file, env, ...options } = {}) {
  const resultFile = join(await tempDir(), "result.json");
  const ruby = await runProcess(RUBY, [...RUBY_ARGS, script("evaluate.rb"), resultFile], {
    ...options,
    env: environment(redis, env),
    input: JSON.stringify({ code, input, file }),
  });
  if (ruby.code !== 0) throw new Error(`Ruby failed:\n${ruby.output}`);
  return JSON.parse(await readFile(resultFile, "utf8"));
}

/** Such as "6.4.1". */
export function sidekiqVersion(redis) {
  return runRuby(redis, "Sidekiq::VERSION");
}

/**
 * Starts a worker that logs JSON, and gives its child (see process.js) once it has booted. `args`
 * are more of Sidekiq's flags. Sidekiq first looks at `schedule` and `retry` after 10 s or more;
 * with `pollEvery` (seconds) it looks at once, and about that often.
 */
export async function startSidekiq(redis, options) {
  const { file, queues = ["default"], concurrency = 2, pollEvery, args = [], env } = options;
  const flags = ["-r", file, "-c", String(concurrency), ...queues.flatMap((name) => ["-q", name])];
  const sidekiq = spawnProcess(RUBY, [...RUBY_ARGS, script("worker.rb"), ...flags, ...args], {
    env: environment(redis, { POLL_EVERY: pollEvery, ...env }),
  });
  await sidekiq.waitForLog({ msg: "ready" });
  return sidekiq;
}

/** Gives `{ [path]: { status, body } }`. A page that raises is a 500 with the error as its body. */
export function renderPages(redis, paths, options) {
  return browse(redis, "input.to_h { |path| [path, browser.get(path)] }", paths, options);
}

/** Submits a form as a browser would, and gives `{ status, body, location }`. Success is a 302. */
export function postForm(redis, path, params = {}, options) {
  return browse(redis, "browser.post(*input)", [path, params], options);
}

function browse(redis, code, input, options) {
  const setup = `require ${JSON.stringify(script("browser.rb"))}; browser = Browser.new`;
  return runRuby(redis, `${setup}; ${code}`, { ...options, input });
}

function environment(redis, env) {
  return { REDIS_URL: redis.url, REDIS_PROVIDER: undefined, ...env };
}
