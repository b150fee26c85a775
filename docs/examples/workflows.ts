import assert from "node:assert/strict";
import { chain, defineJob, Workflow } from "ts-sidekiq";
import { startServer } from "ts-sidekiq/server";

const saved: string[] = [];
const db = { save: async (text: string) => saved.push(text) };

const Parse = defineJob("Parse", async (input: { id: number }) => `text ${input.id}`);
const Embed = defineJob("Embed", (text: string) => new Float32Array([text.length]));
const Summarise = defineJob("Summarise", (text: string) => text.slice(0, 4));

export class Ingest extends Workflow("Ingest") {
  async perform(id: number) {
    const text = await Parse.dispatch({ id }).wait();
    await this.step("store", () => db.save(text));
    await this.sleep("1s");
    return Promise.all([Embed.dispatch(text).wait(), Summarise.dispatch(text).wait()]);
  }
}

const FindOverpriced = defineJob("FindOverpriced", (limit: number) => [120, 80, 150].filter((price) => price > limit));
const Reprice = defineJob("Reprice", (prices: number[]) => prices.map((price) => price * 0.9));
const Publish = defineJob("Publish", (prices: number[]) => `${prices.length} prices published`);

export const Pricing = chain("Pricing", [FindOverpriced, Reprice, Publish]);

const server = await startServer({
  jobs: [Ingest, Parse, Embed, Summarise, Pricing, FindOverpriced, Reprice, Publish],
});

const [embedding, summary] = await Ingest.dispatch(7).wait();
assert.deepEqual([embedding, summary, saved], [new Float32Array([6]), "text", ["text 7"]]);

const report = await Pricing.dispatch(100).wait();
assert.equal(report, "2 prices published");

await server.stop();
