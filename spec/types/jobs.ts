import { defineJob } from "ts-sidekiq";
import { expectType } from "./expect.js";

const Parse = defineJob("Parse", async (input: { id: number }) => `text ${input.id}`);

expectType(await Parse.performAsync({ id: 1 })).toBe<string | null>();
// @ts-expect-error: the id is a number
await Parse.performAsync({ id: "1" });
