import { schedules } from "./cron/feature.js";
import { dropExpired, noteStart } from "./expiry/expiry.js";
import { interactions } from "./interactions/tracking.js";
import { iterations } from "./iterable/feature.js";
import type { Feature } from "./job/feature.js";
import { limits } from "./limits/feature.js";
import { results } from "./results/feature.js";
import { sidekiqMetrics } from "./ruby/metrics.js";
import { sharedQueues } from "./ruby/sharing.js";
import { unhonoured } from "./ruby/unhonoured.js";
import { prometheus } from "./telemetry/feature.js";
import { uniqueness } from "./unique/unique.js";
import { workflows } from "./workflow/feature.js";

/** Every feature that acts on jobs in Redis, in the order that they admit a job. */
export const features: readonly Feature[] = [
  sharedQueues,
  unhonoured,
  interactions,
  sidekiqMetrics,
  prometheus,
  schedules,
  dropExpired,
  limits,
  // Those from here on take a job as started, so they follow all that can hold it back.
  results,
  uniqueness,
  noteStart,
  iterations,
  workflows,
];
