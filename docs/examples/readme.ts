import assert from "node:assert/strict";
import { defineJob, logger } from "ts-sidekiq";
import { remoteJob, withLogContext, Workflow } from "ts-sidekiq";
import { Queue } from "ts-sidekiq/api";
import { startServer } from "ts-sidekiq/server";

export const Thumbnail = defineJob("Thumbnail", async (photoId: number) => {
  logger.info("resizing");
  return `/thumbnails/${photoId}.png`;
});

// A class that Ruby's Sidekiq runs.
export const Notify = remoteJob<(albumId: number) => void>("NotifyJob", { queue: "mailers" });

export class PublishAlbum extends Workflow("PublishAlbum") {
  async perform(albumId: number, photoIds: number[]) {
    const paths = await Promise.all(photoIds.map((id) => Thumbnail.dispatch(id).wait()));
    await this.step("save", () => db.save(albumId, paths));
    await Notify.performAsync(albumId);
  }
}

const saved = new Map<number, string[]>();
const db = { save: async (albumId: number, paths: string[]) => void saved.set(albumId, paths) };
const server = await startServer({ jobs: [Thumbnail, PublishAlbum] });

await Thumbnail.performAsync(7);
await Thumbnail.performIn("5m", 8);
const path = await Thumbnail.dispatch(9).wait("30s");

const run = await withLogContext({ request_id: "r-1" }, () => PublishAlbum.dispatch(1, [2, 3]));

await run.wait();
assert.deepEqual([path, saved.get(1)?.length, await new Queue("mailers").size()], ["/thumbnails/9.png", 2, 1]);
await server.stop();
