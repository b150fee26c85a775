import { interactions } from "./interactions/tracking.js";
import type { Feature } from "./job/feature.js";
import { limitsFeature } from "./limits/feature.js";
import { results } from "./results/feature.js";
import { sidekiqMetrics } from "./ruby/metrics.js";
import { sharedQueues } from "./ruby/sharing.js";
import { prometheus } from "./telemetry/feature.js";
import { workflows } from "./workflow/feature.js";

/** Every feature that acts on jobs in Redis, in the order that they admit a job. */
export const features: readonly Feature[] = [
  sharedQueues,
  interactions,
  sidekiqMetrics,
  prometheus,
  limitsFeature,
  // Last, so that a job is marked as running only when nothing else can hold it back.
  results,
  workflows,
];
