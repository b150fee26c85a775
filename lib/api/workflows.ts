import { validate } from "../base/validate.js";
import {
  findWorkflow,
  listWorkflows,
  readSteps,
  type WorkflowStep,
  type WorkflowSummary,
} from "../workflow/records.js";
import { pageSchema, type Page, type PageOptions } from "./job-list.js";
import { Runs } from "./runs.js";
import { DeadSet } from "./sets.js";
import { connectionOf, type Source } from "./source.js";

export type { WorkflowStep, WorkflowSummary };

/** The last 10,000 workflows and chains to have started, newest first. */
export class Workflows implements AsyncIterable<WorkflowSummary> {
  readonly #source: Source;

  constructor(source: Source = {}) {
    this.#source = source;
  }

  [Symbol.asyncIterator](): AsyncGenerator<WorkflowSummary> {
    return listWorkflows(connectionOf(this.#source));
  }

  get(jid: string): Promise<WorkflowSummary | undefined> {
    return findWorkflow(connectionOf(this.#source), jid);
  }

  /** Its children, steps and sleeps, in the order that it made them. */
  async steps(jid: string, options: Omit<PageOptions, "reverse"> = {}): Promise<Page<WorkflowStep>> {
    const { offset, count } = validate(pageSchema, options, "Workflows.steps");
    const { steps, total } = await readSteps(connectionOf(this.#source), jid, { offset, limit: count });
    return { entries: steps, total };
  }

  /** Runs a failed workflow on from what failed. False if it is not in the dead set. */
  async resume(jid: string): Promise<boolean> {
    return (await (await new DeadSet(this.#source).findJob(jid))?.retry()) ?? false;
  }

  /** Cancels its unfinished children too. False if it had already ended. */
  cancel(jid: string): Promise<boolean> {
    return new Runs(this.#source).cancel(jid);
  }
}
