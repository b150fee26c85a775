import { readdirSync, realpathSync, statSync } from "node:fs";
import { join, relative } from "node:path";
import { pathToFileURL } from "node:url";
import { toError } from "../base/thrown.js";
import { Registry } from "../job/registry.js";
import { UsageError } from "./usage-error.js";

const TYPESCRIPT = /\.([cm]?ts|tsx)$/;
const JAVASCRIPT = /\.[cm]?js$/;
const NOT_JOBS = /^\.|^__\w+__$|^node_modules$|\.(d|test|spec)\.[cm]?[jt]sx?$/;

/** Loads the files, and the modules in the folders, and collects the jobs that they export. */
export async function loadJobs(paths: readonly string[]): Promise<Registry> {
  const files = [...new Set(paths.flatMap(filesAt))];
  const registry = new Registry();
  // One at a time, so that `-r setup.ts -r jobs` runs in that order.
  for (const file of files) {
    const name = relative(".", file);
    const exports = await importFile(file).catch((thrown: unknown) => {
      throw new Error(`Cannot load ${name}`, { cause: toError(thrown) });
    });
    UsageError.around(() => registry.add(exports, name));
  }
  if (registry.isEmpty) {
    const where = files.length > 0 ? files.map((file) => relative(".", file)) : paths;
    throw new UsageError(
      `No jobs found in ${where.join(", ")}. A worker runs the jobs that those modules export, and never a remoteJob.`,
    );
  }
  return registry;
}

/** JavaScript is left wholly to Node, so a project that is built beforehand pays nothing for the compiler. */
export async function importFile(file: string): Promise<unknown> {
  if (!TYPESCRIPT.test(file)) return import(pathToFileURL(file).href);
  const { importTypeScript } = await import("./typescript/import-typescript.js");
  return importTypeScript(file);
}

function filesAt(path: string): string[] {
  const found = statSync(path, { throwIfNoEntry: false });
  if (!found) throw new UsageError(`-r ${path}: there is no such file or folder in ${process.cwd()}`);
  if (found.isDirectory()) return modulesIn(path, new Set());
  if (!isModule(path)) throw new UsageError(`-r ${path}: a worker loads .ts and .js files, and folders of them`);
  return [realpathSync(path)];
}

/** `seen` ends a loop of symbolic links. */
function modulesIn(given: string, seen: Set<string>): string[] {
  const folder = realpathSync(given);
  if (seen.has(folder)) return [];
  seen.add(folder);
  const names = readdirSync(folder).filter((name) => !NOT_JOBS.test(name));
  const isBuilt = (name: string): boolean => JAVASCRIPT.test(name) && names.includes(name.replace(/js$/, "ts"));
  return names.toSorted().flatMap((name) => {
    const path = join(folder, name);
    if (statSync(path, { throwIfNoEntry: false })?.isDirectory()) return modulesIn(path, seen);
    return isModule(name) && !isBuilt(name) ? [realpathSync(path)] : [];
  });
}

function isModule(name: string): boolean {
  return TYPESCRIPT.test(name) || JAVASCRIPT.test(name);
}
