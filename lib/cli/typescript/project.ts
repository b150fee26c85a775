/** What the project around a TypeScript file says of it: its compiler options, its module format and its imports. */

import { existsSync, readFileSync, statSync } from "node:fs";
import { isBuiltin } from "node:module";
import { dirname, join, resolve } from "node:path";
import { createPathsMatcher, getTsconfig, type TsConfigJson } from "get-tsconfig";

export type Format = "esm" | "cjs";

interface Project {
  readonly compilerOptions: TsConfigJson.CompilerOptions;
  /** Where `paths` and `baseUrl` say to look for a name. */
  readonly pathsFor: ((specifier: string) => string[]) | null;
  readonly format: Format;
}

const EXTENSIONS = [".ts", ".tsx", ".js", ".json"];
const projects = new Map<string, Project>();
const tsconfigs = new Map<string, unknown>();

export function projectOf(file: string): Project {
  const folder = dirname(file);
  let project = projects.get(folder);
  if (!project) {
    const tsconfig = getTsconfig(folder, "tsconfig.json", tsconfigs);
    project = {
      compilerOptions: tsconfig?.config.compilerOptions ?? {},
      pathsFor: tsconfig && createPathsMatcher(tsconfig),
      format: packageType(folder) === "module" ? "esm" : "cjs",
    };
    projects.set(folder, project);
  }
  return project;
}

/** By the rule that Node and tsc share. */
export function formatOf(file: string): Format {
  return file.endsWith(".mts") ? "esm" : file.endsWith(".cts") ? "cjs" : projectOf(file).format;
}

/** The file that TypeScript would take an import to mean. Packages, and all that they import, are left to Node. */
export function findImport(specifier: string, importer: string): string | undefined {
  if (isBuiltin(specifier) || isInstalled(importer)) return undefined;
  const isPath = /^(\.\.?(\/|$)|\/)/.test(specifier);
  const bases = isPath ? [resolve(dirname(importer), specifier)] : (projectOf(importer).pathsFor?.(specifier) ?? []);
  const isFolder = /(^|\/)\.{0,2}$/.test(specifier);
  return bases.flatMap((base) => (isFolder ? indexesOf(base) : spellingsOf(base))).find(isFile);
}

export function isInstalled(file: string): boolean {
  return /[\\/]node_modules[\\/]/.test(file) && !/\.[cm]?tsx?$/.test(file);
}

/** The source comes before a JavaScript file beside it, which may be a stale build. */
function spellingsOf(base: string): string[] {
  return [
    base.replace(/\.([cm]?)js$/, ".$1ts"),
    base.replace(/\.jsx?$/, ".tsx"),
    base,
    ...EXTENSIONS.map((extension) => base + extension),
    ...indexesOf(base),
  ];
}

/** A folder with a package.json has its own say. */
function indexesOf(folder: string): string[] {
  return isFile(join(folder, "package.json")) ? [] : EXTENSIONS.map((extension) => join(folder, `index${extension}`));
}

/** Without the byte order mark that Windows editors add. */
export function readText(file: string): string {
  return new TextDecoder().decode(readFileSync(file));
}

function isFile(path: string): boolean {
  return existsSync(path) && statSync(path).isFile();
}

function packageType(folder: string): unknown {
  const manifest = join(folder, "package.json");
  if (!isFile(manifest)) return dirname(folder) === folder ? undefined : packageType(dirname(folder));
  return (JSON.parse(readText(manifest)) as { type?: unknown }).type;
}
