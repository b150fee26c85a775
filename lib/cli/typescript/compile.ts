/** TypeScript to JavaScript, a file at a time and with no type check. esbuild is quick enough to need no cache. */

import { createRequire } from "node:module";
import { dirname } from "node:path";
import { pathToFileURL } from "node:url";
import type { TransformFailure, TransformOptions } from "esbuild";
import { withDecoratorMetadata } from "./metadata.js";
import { projectOf, readText, type Format } from "./project.js";

const IDLE_MS = 500;
const DECORATOR = /(?:^|[(,{;]|\bexport)\s*@[\w$]/m;

// Importing it would have Node scan all of its source for the names of its exports.
const esbuild = createRequire(import.meta.url)("esbuild") as typeof import("esbuild");

let underWay = 0;
let idle: NodeJS.Timeout | undefined;

export function compileSync(file: string, format: Format): string {
  underWay++;
  try {
    return esbuild.transformSync(...requestFor(file, format)).code;
  } catch (thrown) {
    throw explain(thrown, file);
  } finally {
    finished();
  }
}

export async function compile(file: string, format: Format): Promise<string> {
  underWay++;
  try {
    // Node 22 cannot `require` an ES module on its hooks thread, unless it is already loaded.
    if (projectOf(file).compilerOptions.emitDecoratorMetadata) await import("oxc-transform");
    return (await esbuild.transform(...requestFor(file, format))).code;
  } catch (thrown) {
    throw explain(thrown, file);
  } finally {
    finished();
  }
}

/** Whether this is CommonJS refusing a top-level await in that very file. */
export function needsEsm(thrown: unknown, file: string): boolean {
  return (thrown as { awaitsIn?: string } | undefined)?.awaitsIn === file;
}

/** esbuild works in a process of its own, which a worker should not carry for days. It starts again if it is needed. */
function finished(): void {
  underWay--;
  clearTimeout(idle);
  idle = setTimeout(() => underWay === 0 && void esbuild.stop(), IDLE_MS).unref();
}

function requestFor(file: string, format: Format): [source: string, options: TransformOptions] {
  const { compilerOptions } = projectOf(file);
  const source = readText(file);
  const hasDecorators = DECORATOR.test(source);
  const meta = { url: pathToFileURL(file).href, filename: file, dirname: dirname(file) };
  const options: TransformOptions = {
    loader: file.endsWith("x") ? "tsx" : "ts",
    format,
    platform: "node",
    target: `node${process.versions.node}`,
    sourcefile: file,
    sourcemap: "inline",
    sourcesContent: false,
    tsconfigRaw: { compilerOptions } as TransformOptions["tsconfigRaw"],
    // Decorating a class can rename it. Elsewhere the helper would only break functions that are sent to a browser.
    keepNames: hasDecorators,
    ...(format === "cjs" && {
      define: { "import.meta": JSON.stringify(meta) },
      // As tsc does, which turns import() into require() unless it is told that Node is the target.
      supported: { "dynamic-import": /^node|^preserve/i.test(compilerOptions.module ?? "") },
    }),
  };
  return hasDecorators && compilerOptions.emitDecoratorMetadata
    ? withDecoratorMetadata(file, source, options)
    : [source, options];
}

function explain(thrown: unknown, file: string): unknown {
  const [first] = (thrown as Partial<TransformFailure>).errors ?? [];
  if (!first?.location) return thrown;
  const { line, column } = first.location;
  const awaits = first.text.startsWith("Top-level await");
  const what = awaits
    ? 'CommonJS has no top-level await. Set "type": "module" in package.json, or await it in the onStartup hook.'
    : first.text;
  const error = new SyntaxError(what);
  const stack = `SyntaxError: ${what}\n    at ${file}:${line}:${column + 1}`;
  return Object.assign(error, { stack }, awaits && { awaitsIn: file });
}
