export type { Duration } from "./base/duration.js";

export { float, type Float, type Int64, type Jid, type Json, type JsonValue } from "./wire/values.js";
export { UnsendableError } from "./wire/encode.js";
export type { Payload } from "./wire/payload.js";

export { logContextMixin, withLogContext } from "./logging/context.js";
export { logger } from "./logging/logger.js";

export { RedisError } from "./redis/errors.js";
export type { RedisOptions } from "./redis/settings.js";

export { Client, close, push, pushBulk } from "./client/client.js";
export { configure, type Configuration, type Middleware } from "./client/config.js";
export { BulkPushError, PushError } from "./client/errors.js";
export type { BulkOptions } from "./client/fields.js";
export type { BulkItem, Item } from "./client/item.js";

export { FatalJobError, JobTimeoutError, ShutdownError } from "./job/errors.js";
export type { JobOptions, PushOptions } from "./job/options.js";
export { currentJob, type JobContext } from "./job/run.js";

export {
  JobCancelledError,
  JobDeletedError,
  JobExpiredError,
  JobFailedError,
  ResultError,
  RunNotFoundError,
  WaitTimeoutError,
} from "./results/errors.js";
export type { BulkDispatch, Dispatch, JobRun, RunStatus } from "./results/job-run.js";
export { reportProgress } from "./results/progress.js";

export { enqueueOnSuccess } from "./transaction/enqueue-on-success.js";
export { HeldJobError, JobDroppedError, ReleaseError } from "./transaction/errors.js";

export { currentInteraction, interaction, type InteractionDetails } from "./interactions/interaction.js";
export { requestContext, type RequestInteractions, type RequestOptions } from "./interactions/request.js";
export { configureInteractions, type InteractionSettings } from "./interactions/settings.js";
export type { Interaction, InteractionRecord, InteractionStore, TaskReport } from "./interactions/types.js";

export type { Limit, LimitKey } from "./limits/limit.js";
export type { Rate } from "./limits/rate.js";

export type { Debounce } from "./unique/debounce.js";
export type { Unique } from "./unique/unique.js";
// It has no export that would bring its option into the published types.
import "./expiry/expiry.js";

export { defineJob, remoteJob, type RemoteJob } from "./define/define-job.js";
export { Job, type JobClass } from "./define/job-class.js";
export type { Enqueuer, Fn, JobHandle } from "./define/types.js";

export { PerformLater } from "./later/perform-later.js";
export type { AsyncBuilder, AsyncModule, Constructor, LaterMethod, LaterStatics } from "./later/types.js";

export { chain } from "./workflow/chain.js";
export { Workflow, type WorkflowClass } from "./workflow/workflow.js";

export { entity, EntityNotFoundError, type Entity } from "./background/entity.js";
export { backgroundService } from "./background/service.js";
export type { Background, CallOptions, Recorder, ServiceOptions } from "./background/types.js";

export { HttpGoneError, HttpTaskError } from "./http/delivery.js";
export { backgroundHandler, type BackgroundHandler } from "./http/handler.js";
export { httpQueue, type HttpAnswer, type HttpQueue } from "./http/http-queue.js";
export type { HttpQueueOptions } from "./http/options.js";
export { verifyWebhook, WebhookVerificationError, type VerifyOptions } from "./http/signature.js";

export { cron, type CronOptions, type Schedule } from "./cron/schedule.js";
export { IterableJob, type IterableJobClass } from "./iterable/iterable-job.js";
export type { Progress } from "./redis/iterable/state.js";

export { actionMailer, activeJob, type ActiveJob, type Mailer } from "./ruby/active-job.js";
export { globalId, keywords, type GlobalId, type Keywords } from "./ruby/arguments.js";
