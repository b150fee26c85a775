import { currentClient } from "../client/client.js";
import type { Definition } from "../job/definition.js";
import type { Plugin } from "../job/feature.js";
import type { Outcome } from "../job/outcome.js";
import type { Registry } from "../job/registry.js";
import type { Host } from "../job/run.js";
import { decodePayload } from "../wire/payload.js";
import { Execution } from "./execution.js";

export interface Here {
  readonly registry: Registry;
  /** What to run, if the caller knows better than the registry. */
  readonly definition?: Definition;
  readonly admitters?: readonly NonNullable<Plugin["admit"]>[];
  readonly lendSlot?: Host["lendSlot"];
}

/** Runs one payload in this process as a worker would, and gives its outcome. Nothing is written to Redis. */
export function runHere(text: string, here: Here): Promise<Outcome> {
  const { registry, definition, admitters = [], lendSlot = () => () => {} } = here;
  return new Promise((resolve) => {
    const host = { client: currentClient(), stopping: new AbortController().signal, lendSlot };
    const decoded = decodePayload(Buffer.from(text));
    const stage = {
      host,
      registry,
      admitters,
      ended: (_: unknown, outcome: Outcome) => resolve(outcome),
      vacated() {},
    };
    const execution = new Execution(stage, undefined, decoded, decoded.job.queue);
    if (definition?.perform) execution.definition = definition;
    execution.start();
  });
}
