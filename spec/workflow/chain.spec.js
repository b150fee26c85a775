import assert from "node:assert/strict";
import { pino } from "pino";
import { chain, currentJob, defineJob, Job } from "ts-sidekiq";
import { eventually } from "../support/eventually.js";
import { useRedis } from "../support/redis.js";
import { work } from "../support/server.js";

describe("a chain", () => {
  const redis = useRedis({ configure: { logger: pino({ enabled: false }) } });
  const Add = defineJob("Add", (one, other) => one + other);
  class Wrap extends Job("Wrap") {
    perform(number) {
      return [number];
    }
  }

  it("gives each step the result before it, and can be a step itself", async () => {
    const Inner = chain("Inner", [Wrap, Wrap]);
    const Outer = chain("Outer", [Add, Inner, Wrap]);
    await work([Add, Wrap, Inner, Outer], { concurrency: 1 });
    assert.deepEqual(await Outer.dispatch(1, 2).wait(), [[[3]]]);
  });

  it("lets a step retry by its own policy, and then says which step failed and why", async () => {
    const Fail = defineJob("Fail", () => assert.fail(`attempt ${currentJob().attempt}`), { retry: 1 });
    const Chain = chain("Chain", [Add, Fail, Wrap]);
    await work([Add, Fail, Wrap, Chain]);
    const failure = Chain.dispatch(1, 2)
      .wait()
      .catch((error) => error);
    const [entry] = await eventually(
      async () => (await redis.client.zCard("retry")) && redis.client.zRange("retry", 0, 0),
    );
    await redis.client.zAdd("retry", { score: 0, value: entry });

    const { name, message, step, stepNumber, cause } = await failure;
    assert.deepEqual([name, step, stepNumber, cause.message], ["ChainStepError", "Fail", 2, "attempt 2"]);
    assert.equal(message, "Chain failed at step 2 of 3, Fail: AssertionError: attempt 2");
    assert.equal(await redis.client.zCard("dead"), 2);
  });

  it("names the step that cannot be sent the result before it", async () => {
    const Now = defineJob("Now", () => new Date());
    const Chain = chain("Chain", [Now, Wrap]);
    await work([Now, Wrap, Chain]);
    await assert.rejects(Chain.dispatch().wait(), /step 2 of 2, Wrap: UnsendableError: .*args\[0\] is a Date/);
  });

  it("is refused where it is defined if a step is no job", () => {
    assert.throws(() => chain("Chain", []), /one job or more/);
    assert.throws(() => chain("Chain", [Add, () => {}]), /chain\("Chain"\), step 2: expected a job/);
  });
});
