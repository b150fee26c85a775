/** An interaction in the process where it began. */

import { randomUUID } from "node:crypto";
import { isThenable } from "../base/awaitable.js";
import { currentClient, type Client } from "../client/client.js";
import { withLogContext } from "../logging/context.js";
import { currentScope, withScope } from "../logging/scope.js";
import { clipName, fitDetails, LONGEST_DETAILS } from "./clip.js";
import { keysOf, MOST_NESTED, newKey, type Mark } from "./mark.js";
import { storeFor } from "./redis-store.js";
import { settings } from "./settings.js";
import { tolerate } from "./tolerate.js";
import { Trail } from "./trail.js";
import type { Interaction, InteractionRecord, RecordedError } from "./types.js";

export interface Description {
  readonly name: string;
  readonly user?: string | number | bigint | null | undefined;
  readonly details?: object | undefined;
}

/** A record may have been pushed out by newer ones, or its write lost, so the first push writes it again, and one this often. */
const SAVE_AGAIN_MS = 1_000;

export class OpenInteraction extends Trail {
  current: Interaction;
  mark: Mark;

  readonly #outer = currentScope().trail;
  readonly #began = performance.now();
  readonly #isRecorded: boolean;
  /** The record is also in each Redis that one of its jobs went to. */
  readonly #clients = new Set<Client>();
  readonly #preparedAt = new Map<Client, number>();
  #ending: Pick<InteractionRecord, "state" | "durationMs" | "error"> | undefined;

  constructor(description: Description) {
    super();
    const startedAt = new Date();
    const id = (currentScope().tags.request_id as string | undefined) || randomUUID();
    this.current = { id, key: newKey(startedAt), startedAt, ...fit(description) };
    const made = makeRecord(this.current);
    this.#isRecorded = made !== undefined;
    this.current = made ?? this.current;
    this.mark = this.#newMark();
  }

  run<T>(action: () => T): T {
    if (this.#isRecorded) tolerate(() => this.#save(currentClient()));
    return withLogContext({ request_id: this.current.id }, () => {
      const scope = currentScope();
      return withScope(this.#isRecorded ? this.enter(scope) : { ...scope, interaction: this }, action);
    });
  }

  /** For what is learned along the way, as a request's route and user are. */
  describe(description: Description): void {
    const draft = { ...this.current, ...fit(description) };
    this.current = this.#isRecorded ? (makeRecord(draft) ?? this.current) : draft;
    this.mark = this.#newMark();
  }

  override prepare(client: Client): void {
    this.#outer?.prepare?.(client);
    const last = this.#preparedAt.get(client);
    if (last !== undefined && (this.#ending || performance.now() - last < SAVE_AGAIN_MS)) return;
    this.#preparedAt.set(client, performance.now());
    this.#save(client);
  }

  end(error?: RecordedError): void {
    const durationMs = Math.round((performance.now() - this.#began) * 1000) / 1000;
    this.#ending = { state: error ? "failed" : "done", durationMs, error };
    for (const client of this.#clients) this.#save(client);
  }

  #save(client: Client): void {
    this.#clients.add(client);
    const record = {
      ...this.current,
      state: "running" as const,
      durationMs: undefined,
      error: undefined,
      ...this.#ending,
    };
    void tolerate(() => (settings.store || !client.isFaked) && storeFor(client).save(record));
  }

  #newMark(): Mark {
    const { key, name, user } = this.current;
    const within = this.#outer && keysOf(this.#outer.mark);
    return { key, name, user, within: within?.length === MOST_NESTED ? within.toSpliced(1, 1) : within };
  }
}

function fit({ name, user, details = {} }: Description): Pick<Interaction, "name" | "user" | "details"> {
  return {
    name: clipName(name),
    user: clipName(String(user ?? "")) || undefined,
    details: fitDetails(details, LONGEST_DETAILS),
  };
}

/** A `record` option that throws may have been there to hide something, so then nothing is recorded either. */
function makeRecord(draft: Interaction): Interaction | undefined {
  const { record } = settings;
  if (!record) return draft;
  return tolerate(() => {
    const changes = record(draft);
    if (isThenable(changes)) throw new TypeError('configureInteractions: "record" must not be async');
    return changes === null ? undefined : { ...draft, ...fit({ ...draft, ...changes }) };
  });
}
