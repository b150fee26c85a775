import { toError } from "../../base/thrown.js";
import type { Page, Plugin } from "../../job/feature.js";
import type { Health } from "../health.js";
import { report } from "../report.js";
import { isProbe, type Answer, type Channel, type Question, type Questions } from "./channel.js";

/** A worker's end of the channel. */
export function answerProbes(channel: Channel, health: () => Health, plugins: () => readonly Plugin[]): void {
  const pagesAt = (path: string): Page[] => plugins().flatMap(({ pages }) => pages?.[path] ?? []);
  const pageAt = (path: string): Page | undefined => pagesAt(path)[0];
  const questions: Questions = {
    health,
    collect: async (path) => pageAt(path) && Promise.all(pagesAt(path).map(async (page) => page.collect())),
    keep: async (path, parts) => (pageAt(path)?.keep ? [await pageAt(path)!.keep!(parts)] : []),
    render: async (path, parts) => pageAt(path)?.render(parts),
  };

  async function answer({ probe, name, args }: Question): Promise<void> {
    try {
      const value: unknown = await Reflect.apply(questions[name], undefined, args);
      channel.send({ probe, value } satisfies Answer);
    } catch (thrown) {
      report(thrown, { during: "answering the health port" });
      channel.send({ probe, problem: toError(thrown).name } satisfies Answer);
    }
  }
  channel.listen((message) => void (isProbe<Question>(message) && answer(message)));
}
