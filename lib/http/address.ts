import * as v from "valibot";

/** Servers commonly refuse a request line of over 8 KB. */
const LONGEST_PATH = 8_000;

/** Gives the URL without its last slash. */
export const baseUrlSchema = v.pipe(
  v.custom<string | URL>(
    (url) => /^https?:\/\//i.test(String(url).trim()) && URL.canParse(String(url)),
    'must be an http or https URL, such as "https://app.example"',
  ),
  v.transform((url) => new URL(url)),
  v.check(({ username, password }) => username + password === "", 'must hold no credentials. Put them in "headers"'),
  v.check(({ search, hash }) => search + hash === "", "must have no query or fragment"),
  v.transform(({ origin, pathname }) => origin + pathname.replace(/\/+$/, "")),
);

/** Says why a task cannot have this path, if it cannot. */
export function flawOf(path: unknown): string | undefined {
  if (typeof path !== "string" || !path.startsWith("/") || path.startsWith("//"))
    return 'must start with one slash, as in "/worker". It is added to the base URL';
  if (path.length > LONGEST_PATH) return `is longer than ${LONGEST_PATH} characters. Put the data in the body`;
  // The URL parser drops line breaks and final spaces, and reads a backslash as a slash.
  if (/[\p{Cc}\\#]| $/u.test(path))
    return "holds a control character, a backslash, a # or a final space. Use encodeURIComponent";
  // Proxies and servers may decode a path once or more, and some ignore what follows a semicolon.
  const decoded = withoutQuery(path).replaceAll(/%(?:25)*(2e|2f|5c|3b)/gi, (_, code: string) =>
    decodeURIComponent(`%${code}`),
  );
  return /[/\\]\.\.(?:[/\\;]|$)/.test(decoded) ? 'holds "..", which could leave the base URL' : undefined;
}

/** For messages too, since a query may hold a token. */
export function withoutQuery(path: string): string {
  return path.split("?", 1)[0]!;
}
