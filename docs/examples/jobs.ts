import assert from "node:assert/strict";
import { defineJob } from "ts-sidekiq";

const Parse = defineJob("Parse", async (input: { id: number }) => `text ${input.id}`, { queue: "low" });
assert.ok(await Parse.performAsync({ id: 1 }));
