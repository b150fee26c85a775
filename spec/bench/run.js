// node spec/bench/run.js [ROW...] [--rounds N] [--scale F] [--only SYSTEM,...]. docs/performance.md gives the method.
import { parseArgs } from "node:util";
import { cleanUpAll } from "../support/cleanup.js";
import { describeEnvironment, installPeers, startServers } from "./environment.js";
import { rows } from "./rows.js";
import { OURS, PEERS } from "./systems.js";
import { table } from "./table.js";
import { trial } from "./trial.js";

function refuse(message) {
  console.error(message);
  process.exit(2);
}

function readArguments() {
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: {
      rounds: { type: "string", default: "3" },
      scale: { type: "string", default: "1" },
      only: { type: "string" },
    },
  });
  const choose = (kind, chosen, known) => {
    const unknown = chosen.find((name) => !known.includes(name));
    if (unknown !== undefined) refuse(`No ${kind} is named "${unknown}". Choose from: ${known.join(", ")}`);
    return chosen.length > 0 ? chosen : known;
  };
  const [rounds, scale] = [Number(values.rounds), Number(values.scale)];
  if (!(Number.isInteger(rounds) && rounds > 0)) refuse("--rounds takes a whole number above 0");
  if (!(scale > 0)) refuse("--scale takes a number above 0");
  return {
    rounds,
    scale,
    selected: choose("row", positionals, Object.keys(rows)).map((name) => [name, rows[name]]),
    only: choose("system", values.only?.split(",") ?? [], [OURS, ...PEERS]),
  };
}

/** A row's columns with their settings, starting from a different one each round. */
function contenders({ size, peers = [], baseline }, only, round) {
  const all = peers
    .filter((system) => only.includes(system))
    .map((system) => [system, { system, size: size[system] ?? size.peers }]);
  if (only.includes(OURS)) {
    const ours = { system: OURS, size: size.ours };
    all.push([OURS, ours]);
    if (baseline) all.push(["baseline", { ...ours, ...baseline }]);
  }
  return all.map((_, i) => all[(i + round) % all.length]);
}

const { rounds, scale, selected, only } = readArguments();
installPeers();
const servers = await startServers();
const { redis, url, delayedUrl } = servers;
const results = Object.fromEntries(selected.map(([name]) => [name, {}]));

async function measure(label, row, contender) {
  const workerUrl = row.settings?.delayed ? delayedUrl : url;
  const settings = { ...row.settings, ...contender, size: Math.ceil(contender.size * scale), scale, url, workerUrl };
  try {
    const figures = await trial(redis, row.measure, settings);
    const shown = new Set(row.lines.map(({ figure }) => figure).filter((figure) => Number.isFinite(figures[figure])));
    console.error(`${label}: ${[...shown].map((figure) => `${figure} ${figures[figure].toFixed(2)}`).join(", ")}`);
    return figures;
  } catch (error) {
    console.error(`${label} FAILED: ${error.message}`);
    process.exitCode = 1;
    return null;
  }
}

try {
  for (let round = 1; round <= rounds; round++) {
    for (const [name, row] of selected) {
      for (const [column, contender] of contenders(row, only, round)) {
        (results[name][column] ??= []).push(await measure(`round ${round}, ${name}, ${column}`, row, contender));
      }
    }
  }
  console.log(`${table(selected, results)}\n\nMedians of ${rounds} round(s) at scale ${scale}.\n`);
  console.log(await describeEnvironment(servers));
} finally {
  await cleanUpAll();
}
