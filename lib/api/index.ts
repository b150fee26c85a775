export { CronSchedules, ScheduleUnavailableError, type ScheduleRecord } from "./cron.js";
export { groupFailures, type FailureGroup, type Failures } from "./failures.js";
export { LONGEST_FILTER, type Conditions, type Filter } from "./filter.js";
export * from "./interactions.js";
export { JobList, type Page, type PageOptions, type Search, type SearchOptions } from "./job-list.js";
export { JobRecord } from "./job-record.js";
export {
  Metrics,
  type Bucket,
  type JobMetrics,
  type MetricsResult,
  type MetricsWindow,
  type Tally,
} from "./metrics.js";
export { Process, ProcessSet, WorkSet, type Work } from "./processes.js";
export { Queue, QueuedJob, type QueueSummary, type WaitingKey } from "./queue.js";
export { Iterations, Runs, type Iteration, type RunReport } from "./runs.js";
export { searchEverywhere, type FleetSearch } from "./search.js";
export { DeadSet, JobSet, RetrySet, ScheduledSet, SortedEntry, type SetName } from "./sets.js";
export type { Source } from "./source.js";
export { Stats, type Day } from "./stats.js";
export { Workflows, type WorkflowStep, type WorkflowSummary } from "./workflows.js";
