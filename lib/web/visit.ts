import { LONGEST_FILTER, type Source, type Stats } from "../api/index.js";
import { formatCount } from "../base/humanize.js";
import { href, type Html, type Query } from "./ui/html.js";
import type { Section } from "./ui/navigation.js";

/** A request that cannot be met. Its message is shown on the page. */
export class Refusal extends Error {
  constructor(
    readonly status: 400 | 403 | 404 | 409 | 413,
    message: string,
  ) {
    super(message);
  }
}

/** The fields of a query string or a form. */
export class Input {
  constructor(readonly fields: URLSearchParams) {}

  /** Exactly as it was sent. An empty field counts as none. */
  text(name: string): string | undefined {
    const text = this.fields.get(name) || undefined;
    if (text !== undefined && text.length > LONGEST_FILTER)
      throw new Refusal(400, `"${name}" is longer than ${formatCount(LONGEST_FILTER)} characters.`);
    return text;
  }

  /** What someone typed or pasted, without the space around it. */
  typed(name: string): string | undefined {
    return this.text(name)?.trim() || undefined;
  }

  required(name: string): string {
    const text = this.text(name);
    if (text === undefined) throw new Refusal(400, `"${name}" is missing.`);
    return text;
  }

  /** A whole number. Anything else in an address that was edited by hand gives the fallback. */
  number(name: string, fallback: number): number {
    const text = this.fields.get(name) ?? "";
    return /^\d{1,8}$/.test(text) ? Number(text) : fallback;
  }

  choice<const T extends string>(name: string, choices: readonly T[]): T | undefined {
    return choices.find((choice) => choice === this.fields.get(name));
  }
}

/** One request for a page. */
export class Visit {
  constructor(
    /** The page's name, which is also its address from any other page. */
    readonly page: string,
    readonly query: Input,
    readonly source: Source,
    readonly stats: Stats,
    readonly canChange: boolean,
  ) {}

  /** The address of this page, with some of its query changed. */
  here(changes: Query = {}): string {
    return href(this.page, { ...Object.fromEntries(this.query.fields), did: undefined, count: undefined, ...changes });
  }
}

export interface View {
  readonly title: string;
  readonly section?: Section;
  /** Under the title. */
  readonly lead?: Html | string;
  /** Beside the title. */
  readonly tools?: Html | false;
  readonly body: Html;
  /** The browser fetches it again every few seconds. */
  readonly isLive?: boolean;
  readonly status?: 200 | 404;
}

export type Page = (visit: Visit) => Promise<View | { readonly redirect: string }>;
