import { createRequire } from "node:module";
import type { TransformOptions } from "esbuild";
import { projectOf } from "./project.js";

/** What oxc's output calls. */
const HELPERS = `const babelHelpers = {
  decorate: (decorators, target, key, descriptor) => {
    if (key === undefined) return decorators.reduceRight((Class, decorate) => decorate?.(Class) ?? Class, target);
    const initial = descriptor === null ? Object.getOwnPropertyDescriptor(target, key) : descriptor;
    const final = decorators.reduceRight((last, decorate) => decorate?.(target, key, last) || last, initial);
    if (final) Object.defineProperty(target, key, final);
  },
  decorateParam: (index, decorate) => (target, key) => void decorate(target, key, index),
  decorateMetadata: (key, value) => Reflect.metadata?.(key, value),
};`;

/** esbuild leaves out the types that `emitDecoratorMetadata` records, and NestJS and TypeORM need them. */
export function withDecoratorMetadata(
  file: string,
  source: string,
  options: TransformOptions,
): [source: string, options: TransformOptions] {
  const oxc = createRequire(import.meta.url)("oxc-transform") as typeof import("oxc-transform");
  const { useDefineForClassFields, target, strict, strictNullChecks, verbatimModuleSyntax } =
    projectOf(file).compilerOptions;
  const assignsFields = !(useDefineForClassFields ?? !/^es([356]|201\d|202[01])$/i.test(target ?? ""));
  const { code, map, errors } = oxc.transformSync(file, source, {
    decorator: { legacy: true, emitDecoratorMetadata: true, strictNullChecks: strictNullChecks ?? strict ?? false },
    typescript: { removeClassFieldsWithoutInitializer: assignsFields, onlyRemoveTypeImports: verbatimModuleSyntax },
    assumptions: { setPublicClassFields: assignsFields },
    helpers: { mode: "External" as never },
    jsx: "preserve",
    sourcemap: true,
  });
  const [error] = errors;
  if (error) throw new SyntaxError(`${error.message}\n${error.codeframe ?? file}`);
  const inlineMap = `data:application/json;base64,${Buffer.from(JSON.stringify(map)).toString("base64")}`;
  return [
    `${code}\n//# sourceMappingURL=${inlineMap}`,
    { ...options, loader: "jsx", banner: `${options.format === "cjs" ? '"use strict";' : ""}${HELPERS}` },
  ];
}
