// One system in a process of its own. It takes a command a line on stdin and answers on descriptor 3, which leaves
// stdout to the system's logs. peers/sidekiq.rb speaks the same protocol.
import { writeSync } from "node:fs";
import { createInterface } from "node:readline";
import { timed } from "../timing.js";
import { producerCommands } from "./producer.js";
import { probe, workerCommands } from "./worker.js";

const [adapterUrl, settings] = process.argv.slice(2);
const options = JSON.parse(settings);

const { ms: importMs, value: adapter } = await timed(() => import(adapterUrl));
const system = await adapter.open(options, probe);
const commands = { booted: () => ({ importMs }), ...workerCommands(system), ...producerCommands(system, options) };

for await (const line of createInterface({ input: process.stdin })) {
  const [name, ...args] = JSON.parse(line);
  writeSync(3, `${JSON.stringify((await commands[name](...args)) ?? null)}\n`);
}
process.exit();
