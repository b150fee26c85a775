import assert from "node:assert/strict";
import { stripVTControlCharacters } from "node:util";
import { ROOT } from "../support/files.js";
import { runProcess } from "../support/process.js";
import { runScript } from "../support/script.js";

const program = (body) => `import { logger, withLogContext } from "ts-sidekiq"; ${body}`;
const run = (body, env) => runScript(program(body), { env });
const messages = async (body, env) => (await run(body, env)).logs.map(({ msg }) => msg);

describe("the default logger", () => {
  it("writes JSON lines to a pipe, from info up", async () => {
    const { logs, lines } = await run(
      'logger.debug("no"); withLogContext({ user_id: 7 }, () => logger.info("a\\nb"));',
    );
    assert.equal(lines.length, 1);
    assert.deepEqual(Object.keys(logs[0]), ["level", "time", "pid", "hostname", "user_id", "msg"]);
  });

  it("takes its level from LOG_LEVEL, and names a wrong one", async () => {
    assert.deepEqual(await messages('logger.debug("yes")', { LOG_LEVEL: " DEBUG\r" }), ["yes"]);
    const [warning, ...rest] = await messages('logger.debug("no"); logger.info("a")', { LOG_LEVEL: "warning" });
    assert.match(warning, /LOG_LEVEL is "warning", which is not one of .* Did you mean "warn"\?/);
    assert.deepEqual(rest, ["a"]);
  });

  it("writes an error's causes, and none of its other properties", async () => {
    const { logs, stdout } = await run(`const cause = new AggregateError([new RangeError("first")]);
      logger.error(Object.assign(new Error("boom", { cause }), { code: "E_X", config: { token: "secret" } }));
      logger.error({ err: "only text" }, "plain");`);
    const { type, message, code, stack, cause } = logs[0].err;
    assert.deepEqual([type, message, code, cause.errors[0].message], ["Error", "boom", "E_X", "first"]);
    assert.match(stack, /^Error: boom\n +at /);
    assert.doesNotMatch(stdout, /secret/);
    assert.equal(logs[1].err, "only text");
  });

  const MANY = 'for (let i = 0; i < 5000; i++) logger.info("é😀" + i);';
  const KILL = 'process.kill(process.pid, "SIGKILL")';
  const endings = {
    "a natural end": MANY,
    "process.exit()": `${MANY} process.exit();`,
    "an uncaught error": `${MANY} throw new Error("boom");`,
    "an exit whose handler does the logging": `process.on("exit", () => { ${MANY} });`,
    "a kill in the next turn": `${MANY} setImmediate(() => ${KILL});`,
    "a kill after flush()": `${MANY} logger.flush(); ${KILL};`,
  };
  for (const [ending, body] of Object.entries(endings)) {
    it(`loses nothing at ${ending}`, async () => {
      assert.deepEqual(
        await messages(body),
        Array.from({ length: 5_000 }, (_, index) => `é😀${index}`),
      );
    });
  }

  it("writes a fatal line at once", async () => {
    assert.deepEqual(await messages(`logger.fatal("last words"); ${KILL}`), ["last words"]);
  });

  describe("on a terminal", () => {
    /** Ruby's standard library has a pseudo-terminal, and Node's has none. */
    async function show(body, env) {
      const copy = "PTY.spawn(*ARGV) { |out, _input, _pid| loop { print out.readpartial(4096) } rescue nil }";
      const command = [process.execPath, "--input-type=module", "--eval", program(body)];
      const settings = { cwd: ROOT, env: { LOG_LEVEL: undefined, TERM: "xterm", CI: undefined, ...env } };
      return (await runProcess("ruby", ["-rpty", "-e", copy, "--", ...command], settings)).stdout;
    }

    it("writes readable lines, with an error's stack and causes beneath", async () => {
      const shown = await show(`withLogContext({ request_id: "r-1" }, () => {
        logger.info({ id: 2n ** 60n, name: "Ann Lee", ids: [2n ** 60n], time: "noon" }, "working");
        logger.error({ err: new Error("boom", { cause: new RangeError("deeper") }) }, "fail");
      });`);
      const [first, ...rest] = stripVTControlCharacters(shown).split("\r\n");
      assert.match(
        first,
        /^\d\d:\d\d:\d\d\.\d{3} INFO {2}working request_id=r-1 id=1152921504606846976 name="Ann Lee" ids=/,
      );
      assert.match(
        rest.join("\n"),
        /^\S+ ERROR fail request_id=r-1\n {4}Error: boom\n +at [^]*\n {4}caused by RangeError: deeper\n/,
      );
    });

    it("lets no text start a line or steer the terminal", async () => {
      const shown = await show(
        `const text = "a\\n\\x1b[2J\\x9bb"; logger.info({ [text]: text, deep: { text }, level: text }, text);`,
        { NO_COLOR: "1" },
      );
      assert.match(shown, /^\P{Cc}+\r\n$/u);
    });
  });
});
