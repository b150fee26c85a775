import assert from "node:assert/strict";
import { Cron } from "croner";
import fc from "fast-check";
import { Timetable } from "#lib/cron/timetable.js";

/** The next ticks, in UTC and without the parts that are zero. */
function ticks(expression, from, count, seed) {
  const timetable = new Timetable(expression, seed);
  let tick = Date.parse(`${from}Z`);
  return Array.from({ length: count }, () => {
    tick = timetable.after(tick);
    return new Date(tick).toISOString().replace(/(T00:00)?(:00)?\.000Z$/, "");
  });
}

function itFires(cases) {
  for (const [expression, from, ...expected] of cases) {
    it(`${JSON.stringify(expression)} after ${from}`, () => {
      assert.deepEqual(ticks(expression, from, expected.length), expected);
    });
  }
}

describe("a cron expression", () => {
  // 2025-01-01 is a Wednesday.
  const start = "2025-01-01T00:00";

  describe("in sidekiq-cron's grammar", () => {
    itFires([
      ["5/15 * * * *", start, "2025-01-01T00:05", "2025-01-01T00:20", "2025-01-01T00:35", "2025-01-01T00:50"],
      ["/20 * * * *", start, "2025-01-01T00:20", "2025-01-01T00:40", "2025-01-01T01:00"],
      ["*/30 * * * * *", start, "2025-01-01T00:00:30", "2025-01-01T00:01"],
      ["0 */24 * * *", start, "2025-01-02", "2025-01-03"],
      ["0 22-2/2 * * *", start, "2025-01-01T02:00", "2025-01-01T22:00", "2025-01-02"],
      ["0 23-24 * * *", start, "2025-01-01T23:00", "2025-01-02"],
      ["05,,10, 00 01 01 *", start, "2025-01-01T00:05", "2025-01-01T00:10", "2026-01-01T00:05"],
      ["0 0 1 NOV-feb *", start, "2025-02-01", "2025-11-01", "2025-12-01", "2026-01-01"],
      ["0 0 * * fri-Mon", start, "2025-01-03", "2025-01-04", "2025-01-05", "2025-01-06", "2025-01-10"],
      ["0 0 * * 7", start, "2025-01-05", "2025-01-12"],
      ["0 0 * * 6-7", start, "2025-01-04", "2025-01-05", "2025-01-11"],
      ["0 0 0 * * Monday", start, "2025-01-06"],
      ["0 0 L * *", start, "2025-01-31", "2025-02-28"],
      ["0 0 last 2 *", "2023-03-01T00:00", "2024-02-29", "2025-02-28"],
      ["0 0 -2-L * *", start, "2025-01-30", "2025-01-31", "2025-02-27"],
      ["0 0 30-L * *", start, "2025-01-30", "2025-01-31", "2025-03-30"],
      ["0 0 * * mon#2", start, "2025-01-13", "2025-02-10"],
      ["0 0 * * 5#L", start, "2025-01-31", "2025-02-28"],
      ["0 0 * * fri#-2,sun#5", start, "2025-01-24", "2025-02-21", "2025-03-21", "2025-03-30"],
      ["0 0 * * mon%2,wed%3+1", "2025-09-20T00:00", "2025-09-29", "2025-10-01", "2025-10-13", "2025-10-22"],
      ["0 0 2 * mon", start, "2025-01-02", "2025-01-06"],
      ["0 0 */2 * mon", start, "2025-01-03", "2025-01-05", "2025-01-06"],
      ["0 0 1-31 * mon", start, "2025-01-06"],
      ["0 0 1-7& * mon", start, "2025-01-06", "2025-02-03"],
      ["0 0 29 2 sun&", start, "2032-02-29", "2060-02-29"],
      ["@daily", start, "2025-01-02"],
      ["@weekly", start, "2025-01-05"],
      ["@noon Asia/Kathmandu", start, "2025-01-01T06:15"],
      ["0 3 * * * Europe/Paris", start, "2025-01-01T02:00"],
      ["30 0 3 * * thu America/Argentina/Buenos_Aires", start, "2025-01-02T06:00:30"],
      ["0 3 * * * -0530", start, "2025-01-01T08:30"],
      ["0 3 * * * +09:00", start, "2025-01-01T18:00"],
      [" 0\t3\u00a0*  * * UTC\r\n", start, "2025-01-01T03:00"],
    ]);

    it("gives ~ one value for each seed", () => {
      const minutes = (seed) => ticks("10~19 * * * *", start, 3, seed).map((tick) => Number(tick.slice(-2)));
      const all = Array.from({ length: 100 }, (_, seed) => minutes(String(seed)));
      assert.deepEqual(minutes("7"), all[7]);
      assert.ok(all.every((three) => new Set(three).size === 1));
      assert.deepEqual(new Set(all.flat()), new Set([10, 11, 12, 13, 14, 15, 16, 17, 18, 19]));
    });
  });

  describe("when the clocks go forward", () => {
    itFires([
      ["30 2 * * * Europe/Paris", "2025-03-29T00:00", "2025-03-29T01:30", "2025-03-30T01:00", "2025-03-31T00:30"],
      ["15,45 2,3 * * * Europe/Paris", "2025-03-30T00:00", "2025-03-30T01:00", "2025-03-30T01:15"],
      ["0 3 * * * Europe/Paris", "2025-03-29T12:00", "2025-03-30T01:00", "2025-03-31T01:00"],
      ["30 * * * * Europe/Paris", "2025-03-30T00:00", "2025-03-30T00:30", "2025-03-30T01:30", "2025-03-30T02:30"],
      ["30 2 30 3 * Europe/Paris", "2024-06-01T00:00", "2025-03-30T01:00", "2026-03-30T00:30"],
      ["@daily America/Santiago", "2025-09-06T12:00", "2025-09-07T04:00", "2025-09-08T03:00"],
      ["30 23 * * * America/Nuuk", "2024-03-30T12:00", "2024-03-31T01:00", "2024-04-01T00:30"],
      ["15 2 * * * Australia/Lord_Howe", "2025-10-04T00:00", "2025-10-04T15:30", "2025-10-05T15:15"],
    ]);
  });

  describe("when the clocks go back", () => {
    itFires([
      ["30 2 * * * Europe/Paris", "2025-10-25T12:00", "2025-10-26T00:30", "2025-10-27T01:30"],
      ["30 2 * * * Europe/Paris", "2025-10-26T01:10", "2025-10-27T01:30"],
      ["0 3 * * * Europe/Paris", "2025-10-25T12:00", "2025-10-26T02:00", "2025-10-27T02:00"],
      ["0 * * * * Europe/Paris", "2025-10-25T23:30", "2025-10-26", "2025-10-26T01:00", "2025-10-26T02:00"],
      ["*/30 2 * * * Europe/Paris", "2025-10-26T00:10", "2025-10-26T00:30", "2025-10-26T01:00", "2025-10-26T01:30"],
      ["@daily America/Havana", "2025-11-01T12:00", "2025-11-02T04:00", "2025-11-03T05:00"],
    ]);
  });

  it("agrees with croner, in the grammar that they share", () => {
    const field = (least, most) => {
      const value = fc.integer({ min: least, max: most });
      const range = fc.tuple(value, value).map((ends) => ends.toSorted((one, other) => one - other).join("-"));
      return fc.oneof(
        fc.constantFrom("*", "*/2", "*/5"),
        value,
        range.filter((text) => text !== `${least}-${most}`),
      );
    };
    const fields = fc.tuple(field(0, 59), field(0, 23), field(1, 28), field(1, 12), field(0, 6));
    const zone = fc.constantFrom("UTC", "Europe/Paris", "America/New_York", "Australia/Sydney", "Asia/Kolkata");
    const from = fc.integer({ min: Date.UTC(2024, 0), max: Date.UTC(2030, 0) });
    const agrees = fc.property(fields, zone, from, (parts, timezone, instant) => {
      const theirs = new Cron(parts.join(" "), { timezone, fixedTimeRule: "no-wildcard" }).nextRun(new Date(instant));
      assert.equal(new Timetable(`${parts.join(" ")} ${timezone}`).after(instant), theirs.getTime());
    });
    fc.assert(agrees, { seed: 8, numRuns: 300 });
  });

  it("finds the last tick of a span", () => {
    const last = (expression, from, to) => new Timetable(expression).lastBetween(Date.parse(from), Date.parse(to));
    assert.equal(last("* * * * * *", "2025-01-01", "2025-01-07T00:00:00.5Z"), Date.parse("2025-01-07"));
    assert.equal(last("* 5 3 * * *", "2025-01-01", "2025-01-07"), Date.parse("2025-01-06T03:05:59Z"));
    assert.equal(last("@daily", "2025-01-01", "2025-01-01T23:59Z"), undefined);
  });

  for (const [expression, reason] of [
    ["", /write five fields/],
    ["0 3 * *", /write five fields/],
    ["0 0 3 * * * 2030", /write five fields/],
    ["every day at 5 pm", /write five fields/],
    ["@reboot", /@reboot is not one of @yearly/],
    ["60 * * * *", /the minute must be from 0 to 59, but it is "60"/],
    ["0 0 0 * *", /the day of the month must be from 1 to 31/],
    ["0 0 * * funday", /the day of the week must be from 0 to 7, or a name such as mon/],
    ["0 0 ? * mon", /"\?" is not a value/],
    ["*/0 * * * *", /the step in "\*\/0" must be from 1 to 99/],
    ["0 0 * * 1/2", /Write 1 or 1-6\/2/],
    ["0 0 * * mon#6", /"#6" picks no week/],
    ["0 0 -3-5 * *", /must end there/],
    ["0 0 30 2 *", /never fires/],
    ["0 0 1-7& * mon#2", /never fires/],
    ["0 3 * * * Europe/Pariss", /"Europe\/Pariss" is not a time zone/],
    ["0 3 * * * BST", /"BST" is not a time zone/],
    [`${"1,".repeat(600)}1 * * * *`, /longer than 1000/],
  ]) {
    it(`refuses ${JSON.stringify(expression.slice(0, 30))}`, () => {
      assert.throws(() => new Timetable(expression), reason);
    });
  }
});
