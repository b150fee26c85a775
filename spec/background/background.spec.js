import assert from "node:assert/strict";
import fc from "fast-check";
import { backgroundService, entity, EntityNotFoundError, float } from "ts-sidekiq";
import * as testing from "ts-sidekiq/testing";
import { onCleanup } from "../support/cleanup.js";
import { useRedis } from "../support/redis.js";
import { renderPages } from "../support/ruby.js";
import { captureLogs, makeDue, pushRaw, serve, waitForEntries } from "../support/server.js";

function shop(options, methods = ["submit", "total"]) {
  const [calls, finds, deleted] = [[], [], new Set()];
  class Row {
    constructor(id, origin = "caller") {
      Object.assign(this, { id, origin });
    }
  }
  class Customer extends Row {
    submit(...args) {
      calls.push({ target: this, args });
    }
    async total(...amounts) {
      return amounts.reduce((sum, amount) => sum + amount, this.id);
    }
    destroy() {
      calls.push("destroy");
    }
  }
  class Vip extends Customer {}
  class Invoice extends Row {}
  const stored = (Class, listed) =>
    entity(Class, {
      methods: listed,
      id: ({ id }) => id,
      async find(id) {
        finds.push(id);
        return deleted.has(id) ? null : new Class(id, "database");
      },
    });
  const entities = () => ({ Customer: stored(Customer, methods), Vip: stored(Vip), Invoice: stored(Invoice) });
  return { background: backgroundService(entities, options), Customer, Vip, Invoice, calls, finds, deleted };
}

describe("background calls", () => {
  const redis = useRedis();
  const queued = async (queue = "default") => JSON.parse(await redis.client.lIndex(`queue:${queue}`, 0));

  it("are recorded with bookmarks, and Sidekiq's pages show them by name", async () => {
    const { background, Customer, Invoice, calls } = shop();
    const jid = await background(new Customer(7)).submit(new Invoice("a-1"), { terms: "net30" }, undefined);
    const job = await queued();
    assert.deepEqual([job.jid, job.class, job.display_class, calls], [jid, "Background", "Customer#submit", []]);
    assert.deepEqual(job.args, ["Customer#submit", 7, { $bookmark: ["Invoice", "a-1"] }, { terms: "net30" }]);
    assert.match((await renderPages(redis, ["/queues/default"]))["/queues/default"].body, /Customer#submit/);
  });

  it("are replayed on freshly loaded entities, each loaded once", async () => {
    const { background, Customer, Invoice, calls, finds } = shop();
    await serve({ jobs: { background } });
    const [customer, invoice] = [new Customer(7), new Invoice("7")];
    await background
      .dispatch(customer)
      .submit({ lines: [{ invoice }, invoice], customer }, float(1))
      .wait();
    const [{ target, args }] = calls;
    const loaded = new Invoice("7", "database");
    assert.deepEqual(
      [target, args],
      [new Customer(7, "database"), [{ lines: [{ invoice: loaded }, loaded], customer: target }, 1]],
    );
    assert(args[0].customer === target && args[0].lines[0].invoice === args[0].lines[1]);
    assert.deepEqual(finds, [7, "7"]);
  });

  it("name their method on their log lines", async () => {
    const { background, Customer } = shop();
    const logs = captureLogs();
    await serve({ jobs: [background] });
    await background.dispatch(new Customer(7)).total().wait();
    assert.equal(logs.find(({ msg }) => msg === "done").method, "Customer#total");
  });

  it("give their result, also to whoever attaches", async () => {
    const { background, Customer } = shop();
    await serve({ jobs: [background] });
    const run = await background.dispatch(new Customer(7)).total(1, 2);
    assert.deepEqual([await run.wait(), await background.attach(run.jid).wait()], [10, 10]);
  });

  it("keep a subclass's own type, and its base class's methods", async () => {
    const { background, Customer, Vip, calls } = shop();
    await serve({ jobs: [background] });
    await background
      .dispatch(new Vip(1))
      .submit(new (class extends Customer {})(2))
      .wait();
    assert.deepEqual(calls, [{ target: new Vip(1, "database"), args: [new Customer(2, "database")] }]);
  });

  it("take options from the service, the method and the call", async () => {
    const { background, Customer } = shop(
      { name: "Shop", queue: "shop", retry: 3 },
      { submit: { retry: 1 }, total: true },
    );
    await background(new Customer(1)).submit();
    await background(new Customer(1), { queue: "low" }).total();
    assert.deepEqual(
      [await queued("shop"), await queued("low")].map((job) => [job.class, job.retry]),
      [
        ["Shop", 1],
        ["Shop", 3],
      ],
    );

    const at = new Date(Date.now() + 7_200_000);
    await background(new Customer(1), { in: "1h" }).submit();
    await background.dispatch(new Customer(1), { at }).total();
    const [first, second] = await waitForEntries(redis, "schedule", 2);
    assert.deepEqual([Math.round((second.score - first.score) / 3_600), second.score], [1, at / 1_000]);
    assert.throws(() => background(new Customer(1), { in: "1h", at }).submit(), /give "in" or "at", not both/);
    assert.throws(() => background(new Customer(1), { que: "low" }).submit(), /Did you mean "queue"/);
  });

  describe("on an entity that no longer exists", () => {
    it("are retried twice, in case it is yet to commit, and then die", async () => {
      const { background, Customer, Invoice, deleted, calls } = shop();
      deleted.add("a-1");
      await serve({ jobs: [background] });
      await background(new Customer(7)).submit([new Invoice("a-1")]);
      for (const count of [0, 1]) {
        await waitForEntries(redis, "retry", 1, (job) => job.retry_count === count);
        await makeDue(redis, "retry");
      }
      const [{ job }] = await waitForEntries(redis, "dead", 1);
      assert.deepEqual([job.error_class, calls], ["EntityNotFoundError", []]);
      assert.match(job.error_message, /^Invoice "a-1" does not exist/);
    });

    it("reject a wait at once", async () => {
      const { background, Customer, deleted } = shop();
      deleted.add(7);
      await serve({ jobs: [background] });
      await assert.rejects(
        background.dispatch(new Customer(7)).total().wait(),
        /EntityNotFoundError.*Customer 7 does not exist/,
      );
    });

    it("obey the user's retryIn", async () => {
      const retryIn = (_, error) => (error instanceof EntityNotFoundError ? "kill" : undefined);
      const { background, Customer, deleted } = shop({ retryIn });
      deleted.add(7);
      await serve({ jobs: [background] });
      await background(new Customer(7)).submit();
      await waitForEntries(redis, "dead", 1);
    });
  });

  it("call nothing for a payload that names an unlisted method, an unknown entity or a query", async () => {
    const { background, calls, finds } = shop();
    await serve({ jobs: [background], concurrency: 1 });
    const payloads = [
      ["Customer#destroy", 1],
      ["Customer#constructor", 1],
      ["Customer#submit", { $ne: null }],
      ["Customer#submit", 1, { $bookmark: ["Invoise", 2] }],
      ["Customer#submit", 1, { $bookmark: ["Invoice", [2]] }],
    ];
    for (const [index, args] of payloads.entries())
      await pushRaw(redis, { class: "Background", args, jid: `j${index}`, retry: 0 });
    const dead = (await waitForEntries(redis, "dead", 5))
      .map(({ job }) => job)
      .toSorted((one, other) => one.jid.localeCompare(other.jid));
    assert.deepEqual(
      dead.map((job) => job.error_class),
      ["UndeclaredMethodError", "UndeclaredMethodError", "FatalJobError", "TypeError", "FatalJobError"],
    );
    assert.match(dead[3].error_message, /no entity named "Invoise". Did you mean "Invoice"/);
    assert.deepEqual([calls, finds], [[], [1, 1]]);
  });

  it("are refused, with nothing pushed, when they cannot be recorded", async () => {
    const { background, Customer, Invoice } = shop();
    const customer = background(new Customer(1));
    const cycle = { invoice: new Invoice(1) };
    cycle.one = cycle.other = cycle;
    assert.throws(() => customer.sumbit(), /Customer#sumbit cannot be called in the background. Did you mean "submit"/);
    assert.throws(() => customer.destroy(), /Add it to the "methods"/);
    assert.throws(
      () => background({ id: 1 }),
      /one of its entities \(Customer, Vip, Invoice\), but got an instance of Object/,
    );
    assert.throws(() => background(undefined), /but got undefined/);
    await assert.rejects(
      background(new Customer()).submit(),
      /Cannot bookmark this Customer: its id is undefined. Save it first/,
    );
    await assert.rejects(
      background.dispatch(new Customer(1)).submit(new Invoice(1n)).wait(),
      /as a string or a number/,
    );
    await assert.rejects(
      customer.submit(1, { when: new Date() }),
      /Cannot enqueue Customer#submit: args\[1\].when is a Date/,
    );
    await assert.rejects(customer.submit(cycle), /an argument contains itself/);
    const endless = Array.from({ length: 60 }).reduce((inner) => [inner, inner], new Invoice(1));
    await assert.rejects(customer.submit(endless), /larger than the limit/);
    assert.equal(await redis.client.dbSize(), 0);
  });

  it("stop a worker's boot when they are declared wrongly", async () => {
    const { Customer } = shop();
    const one = entity(Customer, { methods: { submit: { retries: 1 } }, id: () => 1, find() {} });
    assert.throws(() => entity(Customer, { id: () => 1 }), /entity\(Customer\): "find" is required/);
    assert.throws(() => entity(undefined, {}), /the first argument is a class/);
    assert.throws(() => backgroundService({ Customer: one }), /takes a function that gives the entities/);
    await assert.rejects(
      serve({ jobs: [backgroundService(() => ({ Customer }))] }),
      /Customer must be made with entity/,
    );
    await assert.rejects(
      serve({ jobs: [backgroundService(() => ({ A: one, B: one }))] }),
      /A and B are the same class/,
    );
    await assert.rejects(
      serve({ jobs: [backgroundService(() => ({ A: one }))] }),
      /method A#submit: "retries" is not an option/,
    );
    await assert.rejects(serve({ jobs: [shop().background, shop().background] }), /Two jobs are named "Background"/);
  });

  describe("in a test mode", () => {
    beforeEach(() => {
      captureLogs("silent");
      testing.inline();
      onCleanup(testing.disable);
    });

    it("pass any JSON as it is, even what looks like a bookmark", async () => {
      const { background, Customer, calls } = shop();
      const { value } = fc.letrec((tie) => ({
        value: fc.oneof(
          { maxDepth: 4 },
          fc.constantFrom(null, 1, "Invoice", ["Invoice", 1]),
          fc.array(tie("value"), { maxLength: 3 }),
          fc.dictionary(fc.constantFrom("$bookmark", "__proto__", "a"), tie("value"), { noNullPrototype: true }),
        ),
      }));
      const arrives = fc.asyncProperty(value, async (argument) => {
        await background(new Customer(1)).submit(argument);
        assert.deepEqual(calls.pop().args, [argument]);
      });
      await fc.assert(arrives, { seed: 6, numRuns: 300 });
    });

    it("load a long list a few at a time", async () => {
      let [open, most, count] = [0, 0, 0];
      class Item {
        merge(others) {
          count = others.filter((other) => other instanceof Item).length;
        }
      }
      const find = async () => {
        most = Math.max(most, ++open);
        await new Promise(setImmediate);
        open--;
        return new Item();
      };
      let next = 0;
      const background = backgroundService(() => ({
        Item: entity(Item, { methods: ["merge"], id: () => next++, find }),
      }));
      await background(new Item()).merge(Array.from({ length: 20_000 }, () => new Item()));
      assert.deepEqual([count, most], [20_000, 25]);
    });

    it("can be listed and drained", async () => {
      const { background, Customer, calls } = shop();
      testing.fake();
      await background(new Customer(1)).submit();
      assert.deepEqual(
        testing.jobs(background).map(({ args }) => args),
        [["Customer#submit", 1]],
      );
      assert.deepEqual([await testing.drain(background), calls.length], [1, 1]);
    });
  });
});
