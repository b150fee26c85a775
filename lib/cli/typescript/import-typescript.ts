/** Node still links and runs the modules, so each package, ours included, is loaded once and in its usual way. */

import Module, { createRequire } from "node:module";
import { pathToFileURL } from "node:url";
import { compileSync, needsEsm } from "./compile.js";
import { loadSync, resolve } from "./import-hooks.js";
import { findImport, formatOf, isInstalled } from "./project.js";

type Loader = (module: { _compile(code: string, file: string, format: string): void }, file: string) => void;

/** Node has no documented way into `require` before version 22, but every loader relies on these. */
const internals = Module as unknown as {
  _extensions: Record<string, Loader>;
  _resolveFilename(this: void, request: string, parent?: { filename?: string } | null, ...rest: unknown[]): string;
  registerHooks(hooks: object): void;
};

const hooked = { require: false, import: false };

export async function importTypeScript(file: string): Promise<unknown> {
  hookRequire();
  try {
    if (formatOf(file) === "cjs") return createRequire(file)(file);
  } catch (thrown) {
    if (!needsEsm(thrown, file)) throw thrown;
  }
  hookImport();
  return import(pathToFileURL(file).href);
}

function hookRequire(): void {
  if (hooked.require) return;
  hooked.require = true;
  const { _extensions: loaders, _resolveFilename: resolveFilename } = internals;
  internals._resolveFilename = (request, parent, ...rest) =>
    resolveFilename((parent?.filename && findImport(request, parent.filename)) || request, parent, ...rest);

  const value: Loader = (module, file) => {
    const code = compileSync(file, "cjs");
    if (/\bimport\(/.test(code)) hookImport();
    module._compile(code, file, "commonjs");
  };
  // Not enumerable, so that Node does not try these extensions on behalf of every package.
  for (const extension of [".ts", ".tsx", ".cts", ".mts"])
    Object.defineProperty(loaders, extension, { value, writable: true, configurable: true, enumerable: false });

  process.setSourceMapsEnabled(true);
  loaders[".js"] = skippingPackageMaps(loaders[".js"]!);
}

/** With source maps on, Node reads those of every package too, which can double what a package costs to load. */
function skippingPackageMaps(load: Loader): Loader {
  return (module, file) => {
    if (!process.sourceMapsEnabled || !isInstalled(file)) return load(module, file);
    process.setSourceMapsEnabled(false);
    try {
      load(module, file);
    } finally {
      process.setSourceMapsEnabled(true);
    }
  };
}

function hookImport(): void {
  if (hooked.import) return;
  hooked.import = true;
  if (parseInt(process.versions.node) >= 24) internals.registerHooks({ resolve, load: loadSync });
  else Module.register("./import-hooks.js", import.meta.url);
}
