// Mocha's root hooks, loaded by .mocharc.json. Specs need not import this.
import { fileURLToPath } from "node:url";
import { beginTest, cleanUpAll, cleanUpTest } from "./cleanup.js";

const NO_REDIS = `unix://${fileURLToPath(new URL("this-spec-has-no-redis.sock", import.meta.url))}`;

// A spec or child that was given no Redis must fail, not fall back to the developer's on port 6379.
function hideSystemRedis() {
  process.env.REDIS_URL = NO_REDIS;
  delete process.env.REDIS_PROVIDER;
}

hideSystemRedis();

export const mochaHooks = {
  beforeEach: beginTest,
  async afterEach() {
    try {
      await cleanUpTest();
    } finally {
      hideSystemRedis();
    }
  },
  afterAll: cleanUpAll,
};
