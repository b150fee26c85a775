import type { Entry } from "./entry.js";
import { readEntry } from "./entry.js";
import { plain, type LogFile } from "./log-file.js";

/** Up to this many ids, looking for each of them is quicker than reading the line. */
const MOST_SOUGHT = 50;

/** Jids of Sidekiq's form are found by their shape, so there can be any number of them. */
const JID_LENGTH = 24;
const USUAL_JID = new RegExp(`^[0-9a-f]{${JID_LENGTH}}$`);
const HEX_RUNS = new RegExp(`[0-9a-f]{${JID_LENGTH},}`, "g");

/** The request and the jobs that a trace is about. */
export class Family {
  /** A moment in its life, by which a line with only a time of day gets its date. */
  time: number | undefined;

  readonly #requestIds = new Set<string>();
  readonly #jids = new Set<string>();
  readonly #unusualJids: string[] = [];
  #sought: RegExp | undefined;
  /** Whether a job has joined whose own children may have been passed over. */
  #isOpen = false;

  addRequest(id: string): void {
    this.#requestIds.add(id);
    this.#sought = undefined;
  }

  addJob(jid: string): boolean {
    if (this.#jids.has(jid)) return false;
    this.#jids.add(jid);
    if (!USUAL_JID.test(jid)) this.#unusualJids.push(jid);
    this.#sought = undefined;
    return true;
  }

  /** False for a line that surely names none of its ids. */
  mayOwn(line: string): boolean {
    if (this.#requestIds.size + this.#unusualJids.length > MOST_SOUGHT) return true;
    const isLarge = this.#jids.size > MOST_SOUGHT;
    this.#sought ??= patternOf([...this.#requestIds, ...(isLarge ? this.#unusualJids : this.#jids)]);
    return this.#sought.test(line) || (isLarge && this.#namesUsualJid(line));
  }

  owns(entry: Entry): boolean {
    return this.#isInRequest(entry) || this.#has(entry.jid) || this.#has(entry.parentJid) || this.#has(entry.pushedJid);
  }

  /**
   * Finds its jobs in the logs. Those of a request all name it, and one reading finds them. A job names only its
   * parent, so a family that still grows on the second reading gets a last one that keeps every parent in memory.
   */
  async gather(files: readonly LogFile[]): Promise<void> {
    for (let reading = 1; reading === 1 || (this.#isOpen && reading <= 3); reading++) {
      this.#isOpen = false;
      const children = reading === 3 ? new Map<string, Set<string>>() : undefined;
      for (const file of files) {
        for await (const lines of file.lines()) {
          for (const line of lines) if (children || this.mayOwn(line)) this.#learn(readEntry(plain(line)), children);
        }
      }
      // A Set's iterator goes on to the members that are added on the way.
      for (const jid of children ? this.#jids : []) children!.get(jid)?.forEach((child) => this.addJob(child));
    }
  }

  #learn(entry: Entry, children: Map<string, Set<string>> | undefined): void {
    const isInRequest = this.#isInRequest(entry);
    const link = (parent: string | undefined, child: string | undefined): void => {
      if (child === undefined) return;
      if (isInRequest) this.addJob(child);
      else if (this.#has(parent)) this.#isOpen = this.addJob(child) || this.#isOpen;
      else if (parent !== undefined) children?.set(parent, (children.get(parent) ?? new Set<string>()).add(child));
    };
    link(entry.parentJid, entry.jid);
    link(entry.jid, entry.pushedJid);
    if (this.owns(entry)) this.time ??= entry.time;
  }

  #namesUsualJid(line: string): boolean {
    for (const run of line.match(HEX_RUNS) ?? []) {
      // An escape beside a jid, such as \u003d, makes the run longer.
      for (let end = JID_LENGTH; end <= run.length; end++) {
        if (this.#jids.has(run.slice(end - JID_LENGTH, end))) return true;
      }
    }
    return false;
  }

  #isInRequest({ requestIds }: Entry): boolean {
    return requestIds.some((id) => this.#requestIds.has(id));
  }

  #has(jid: string | undefined): boolean {
    return jid !== undefined && this.#jids.has(jid);
  }
}

/** Logs escape an id in their several ways, so only its longest plain stretch is sought. */
function patternOf(ids: readonly string[]): RegExp {
  const stretches = ids.map((id) =>
    id.split(/[^\w@-]/).reduce((one, other) => (other.length > one.length ? other : one)),
  );
  return new RegExp(stretches.join("|"));
}
