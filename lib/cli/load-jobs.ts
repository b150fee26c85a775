import { readdirSync, statSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import { toError } from "../base/thrown.js";
import { Registry } from "../job/registry.js";
import { UsageError } from "./usage-error.js";

const MODULE = /\.[cm]?[jt]sx?$/;
const NOT_JOBS = /^\.|^__tests__$|^node_modules$|\.(d|test|spec)\.[cm]?[jt]sx?$/;

/** Loads the files, and the modules in the folders, and collects the jobs that they export. */
export async function loadJobs(paths: readonly string[]): Promise<Registry> {
  const files = [...new Set(paths.flatMap(filesAt))];
  const registry = new Registry();
  const { createJiti } = await import("jiti");
  const jiti = createJiti(resolve("ts-sidekiq"), {
    interopDefault: false,
    sourceMaps: true,
    nativeModules: ["ts-sidekiq"],
    tsconfigPaths: true,
  });
  // One at a time: jiti evaluates a module twice if two imports reach it at once.
  for (const file of files) {
    const name = relative(".", file);
    const exports = await jiti.import(file).catch((thrown: unknown) => {
      throw new Error(`Cannot load ${name}`, { cause: toError(thrown) });
    });
    try {
      registry.add(exports, name);
    } catch (thrown) {
      throw new UsageError(toError(thrown).message);
    }
  }
  if (registry.isEmpty) {
    const where = files.length > 0 ? files.map((file) => relative(".", file)) : paths;
    throw new UsageError(
      `No jobs found in ${where.join(", ")}. A worker runs the jobs that those modules export, and never a remoteJob.`,
    );
  }
  return registry;
}

function filesAt(path: string): string[] {
  const found = statSync(path, { throwIfNoEntry: false });
  if (!found) throw new UsageError(`-r ${path}: there is no such file or folder in ${process.cwd()}`);
  return found.isDirectory() ? modulesIn(resolve(path)) : [resolve(path)];
}

function modulesIn(folder: string): string[] {
  return readdirSync(folder)
    .filter((name) => !NOT_JOBS.test(name))
    .toSorted()
    .map((name) => join(folder, name))
    .flatMap((path) => (statSync(path).isDirectory() ? modulesIn(path) : MODULE.test(path) ? [path] : []));
}
