import type { Page } from "../visit.js";
import { busy } from "./busy.js";
import { cron } from "./cron.js";
import { failures } from "./failures.js";
import { interaction } from "./interaction.js";
import { interactions } from "./interactions.js";
import { job } from "./job.js";
import { metric, metrics } from "./metrics.js";
import { overview } from "./overview.js";
import { queue, queues } from "./queues.js";
import { search } from "./search.js";
import { dead, retries, scheduled } from "./sets.js";
import { workflow, workflows } from "./workflows.js";

/** By the name in their address. */
export const pages: Readonly<Record<string, Page>> = {
  "": overview,
  busy,
  queues,
  queue,
  scheduled,
  retries,
  dead,
  failures,
  metrics,
  metric,
  interactions,
  interaction,
  workflows,
  workflow,
  cron,
  job,
  search,
};
