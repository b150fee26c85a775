/**
 * State that must exist once in a process, even when a bundler or a dev server evaluates this package twice.
 */
export function singleton<T>(name: string, create: () => T): T {
  const home = globalThis as Record<symbol, T | undefined>;
  return (home[Symbol.for(`ts-sidekiq.${name}`)] ??= create());
}
