/** Everything that Redis knows of one job. */

import {
  Interactions,
  Iterations,
  Runs,
  searchEverywhere,
  Workflows,
  WorkSet,
  type FleetSearch,
  type Iteration,
  type RunReport,
  type Source,
  type StoredInteraction,
  type Task,
  type Work,
  type WorkflowSummary,
} from "../api/index.js";
import { placeIn, type Entry } from "./places.js";
import type { Input } from "./visit.js";

/** What outlasts a job's stay in a queue or a set. */
export interface Records {
  readonly run?: RunReport;
  readonly workflow?: WorkflowSummary;
  readonly iteration?: Iteration;
  readonly interaction?: StoredInteraction;
  readonly task?: Task;
}

export interface Whereabouts extends Records {
  readonly jid?: string;
  readonly entry?: Entry;
  readonly work?: Work;
  /** The search that did not find it. */
  readonly search?: FleetSearch;
}

export async function recordsOf(jid: string, source: Source): Promise<Records> {
  const interactions = new Interactions(source);
  const [run, workflow, iteration, { items }] = await Promise.all([
    new Runs(source).get(jid),
    new Workflows(source).get(jid),
    new Iterations(source).get(jid),
    interactions.list({ jid, limit: 1 }),
  ]);
  const [interaction] = items;
  const task = interaction && (await interactions.tasks(interaction.key, { under: jid, limit: 1 })).items[0];
  return { run, workflow, iteration, interaction, task };
}

/** Looks where the address says that it is, and failing that, wherever its jid has got to. */
export async function locate(query: Input, source: Source): Promise<Whereabouts> {
  const id = query.text("id");
  const entry = id === undefined ? undefined : await placeIn(query, source).get(id);
  const jid = entry ? entry.jid?.slice(0, 1_000) : query.text("jid");
  if (jid === undefined) return { entry };

  const records = await recordsOf(jid, source);
  if (entry || (records.run ?? records.task)?.state === "done") return { jid, entry, ...records };
  const [work, search] = await Promise.all([
    new WorkSet(source).findWork(jid),
    searchEverywhere({ jid }, { ...source, limit: 1 }),
  ]);
  // A heartbeat can be seconds old, so a place in a queue or a set is the later news.
  return search.entries[0] ? { jid, entry: search.entries[0], ...records } : { jid, work, search, ...records };
}
