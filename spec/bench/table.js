// Turns the figures of all rounds into a Markdown table.
import { OURS, PEERS } from "./systems.js";
import { median } from "./timing.js";

const format = (number) =>
  number.toLocaleString("en-US", number >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 });

const tableRow = (cells) => `| ${cells.join(" | ")} |`;

/** The median, NaN if any round failed, or undefined if there is no such figure. */
function summarise(rounds, figure) {
  if (rounds?.includes(null)) return NaN;
  const values = rounds?.map((figures) => figures[figure]).filter(Number.isFinite);
  return values?.length ? median(values) : undefined;
}

function reference({ figure, against }, row, figureOf) {
  if (typeof against === "number") return against;
  if (against) return figureOf(against);
  const peers = row.peers.map(figureOf).filter((value) => value !== undefined);
  if (peers.length === 0) return undefined;
  return figure === "rate" ? Math.max(...peers) : Math.min(...peers);
}

function judge({ atLeast, atMost }, ratio) {
  if (!atLeast && !atMost) return ["", ""];
  const target = atLeast ? `≥ ${format(atLeast)}` : `≤ ${format(atMost)}`;
  if (Number.isNaN(ratio)) return [target, "not measured"];
  return [target, (atLeast ? ratio >= atLeast : ratio <= atMost) ? "met" : "**MISS**"];
}

function lineCells(line, row, results) {
  const figureOf = (column) => summarise(results[column], line.figure);
  const show = (value) => (value === undefined ? "" : Number.isNaN(value) ? "failed" : format(value));
  const base = reference(line, row, figureOf);
  const ratio = figureOf(OURS) / base;
  const baseName = line.against === "baseline" ? row.baseline.label : (line.against ?? "best peer");
  return [
    line.title,
    ...[OURS, ...PEERS].map((column) => show(figureOf(column))),
    line.against === "baseline" ? `${baseName}: ${show(base)}` : baseName,
    Number.isNaN(ratio) ? "" : format(ratio),
    ...judge(line, ratio),
  ];
}

/** `results[row name][column]` lists each round's figures, with null for a round that failed. */
export function table(rows, results) {
  const header = ["Row", "Work", OURS, ...PEERS, "Against", "Ratio", "Target", "Result"];
  const body = rows.flatMap(([name, row]) => row.lines.map((line) => [name, ...lineCells(line, row, results[name])]));
  return [header, header.map(() => "---"), ...body].map(tableRow).join("\n");
}
