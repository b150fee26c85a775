import type { Rendered } from "./channel.js";
import type { Subject } from "./subject.js";

const COLLECT_MS = 2_000;
const RENDER_MS = 6_000;

/** One plugin's page, put together from the parts of every worker, past and present. */
export class Compilation {
  /** A blocked worker's last part stands in for the one that it cannot give. */
  readonly #latest = new Map<Subject, unknown[]>();
  /** What is left of the workers that have ended. */
  #kept: unknown[] = [];
  #turn: Promise<unknown> = Promise.resolve();

  constructor(private readonly path: string) {}

  /** Undefined if the workers have no such page. Requests take turns, so that no part is kept twice. */
  render(subjects: readonly Subject[]): Promise<Rendered | undefined> {
    const page = this.#turn.then(() => this.#render(subjects));
    this.#turn = page.catch(() => {});
    return page;
  }

  async #render(subjects: readonly Subject[]): Promise<Rendered | undefined> {
    const { path } = this;
    const answered: Subject[] = [];
    await Promise.allSettled(
      subjects.map(async (subject) => {
        const collected = await subject.ask(COLLECT_MS, "collect", path);
        if (collected) this.#latest.set(subject, collected);
        answered.push(subject);
      }),
    );
    if (answered.length === 0) throw new Error("No worker answered");
    const editor = answered.find((subject) => this.#latest.has(subject));
    if (!editor) return undefined;

    const gone = [...this.#latest.keys()].filter((subject) => !subjects.includes(subject));
    if (gone.length > 0) {
      const parts = gone.flatMap((subject) => this.#latest.get(subject)!);
      this.#kept = await editor.ask(RENDER_MS, "keep", path, [...this.#kept, ...parts]);
      for (const subject of gone) this.#latest.delete(subject);
    }
    return editor.ask(RENDER_MS, "render", path, [...this.#kept, ...[...this.#latest.values()].flat()]);
  }
}
