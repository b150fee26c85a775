/** For the parts that read files beside their own, which a bundle leaves behind. A CommonJS bundle has no URL at all. */
export function refuseBundle(where: string): void {
  if ((import.meta.url as string | undefined)?.includes("/base/installed.js")) return;
  throw new Error(
    `${where} reads files from the installed package, so it cannot be bundled. Mark ts-sidekiq as external, as with esbuild's --external:ts-sidekiq.`,
  );
}
