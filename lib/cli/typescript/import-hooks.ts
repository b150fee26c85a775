/** Teaches `import` TypeScript. Before Node 24 these run on a thread of Node's, and from then on in place. */

import { fileURLToPath, pathToFileURL } from "node:url";
import { compile, compileSync, needsEsm } from "./compile.js";
import { findImport, formatOf } from "./project.js";

interface Context {
  readonly parentURL?: string;
  readonly conditions?: Iterable<string>;
  readonly importAttributes?: object;
}

type Next = (url: string, context: Context) => unknown;

const SOURCE = /^file:[^?#]*\.[cm]?tsx?([?#]|$)/;

export function resolve(specifier: string, context: Context, next: Next): unknown {
  const { parentURL } = context;
  const isOurs = isImport(context) && parentURL?.startsWith("file:");
  const file = isOurs ? findImport(specifier, fileURLToPath(parentURL!)) : undefined;
  return next(file ? pathToFileURL(file).href : specifier, context);
}

export function loadSync(url: string, context: Context, next: Next): unknown {
  if (!isImport(context)) return next(url, context);
  // Bundlers let a JSON import go without its attribute, and so people leave it out.
  if (url.endsWith(".json")) return next(url, { ...context, importAttributes: { type: "json" } });
  if (!SOURCE.test(url)) return next(url, context);
  const file = fileURLToPath(url);
  return asModule((formatOf(file) === "cjs" && facadeOf(file)) || compileSync(file, "esm"));
}

/** On a thread, the files of one project can be compiled side by side. */
export async function load(url: string, context: Context, next: Next): Promise<unknown> {
  const file = SOURCE.test(url) ? fileURLToPath(url) : undefined;
  return file && formatOf(file) === "esm" ? asModule(await compile(file, "esm")) : loadSync(url, context, next);
}

function isImport({ conditions = [] }: Context): boolean {
  return ![...conditions].includes("require");
}

function asModule(source: string): unknown {
  return { format: "module", source, shortCircuit: true };
}

/** A module that stands for a CommonJS one, so that `import` and `require` share its one instance. */
function facadeOf(file: string): string | undefined {
  let code: string;
  try {
    code = compileSync(file, "cjs");
  } catch (thrown) {
    if (needsEsm(thrown, file)) return undefined;
    throw thrown;
  }
  // esbuild lists the exports for Node's benefit, as `0 && (module.exports = { a, b, ...require("./c") })`.
  const listed = /^0 && \(module\.exports = \{\n([^]*?)\n\}\);$/m.exec(code)?.[1]?.split(",\n") ?? [];
  const exports = listed.map((item, index) => {
    const [, from, name] = /^\s*(?:\.\.\.require\((.*)\)|([^:]*))/.exec(item)!;
    return from ? `export * from ${from};` : `const { ${name}: _${index} } = all; export { _${index} as ${name} };`;
  });
  return `import { createRequire } from "node:module";
    const all = createRequire(import.meta.url)(${JSON.stringify(file)});
    export default all?.__esModule ? all.default : all;
    ${exports.join("\n")}`;
}
