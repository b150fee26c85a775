// What is waiting in a private Redis, as JSON.parse reads it.
//
//   const [job] = await queued(redis, "low");      // in the order that workers take them
//   const [{ job, at }] = await scheduled(redis);  // `at` in epoch milliseconds

export async function queued(redis, queue = "default") {
  return (await redis.client.lRange(`queue:${queue}`, 0, -1)).toReversed().map((text) => JSON.parse(text));
}

export async function scheduled(redis) {
  const entries = await redis.client.zRangeWithScores("schedule", 0, -1);
  return entries.map(({ value, score }) => ({ job: JSON.parse(value), at: Math.round(score * 1000) }));
}
