/** The part of ERB that configuration files use: looking up ENV, with defaults. No Ruby is run. */

import { UsageError } from "../usage-error.js";

export type Environment = Readonly<Record<string, string | undefined>>;

/** Null is Ruby's nil. */
type Value = string | number | boolean | null;

/** Lazy, because a default is not evaluated when the variable is set. */
type Term = () => Value;

const TAG = /<%%|(?:^[ \t]*(?=<%-))?<%([=#-]?)(.*?)(?:-%>\n?|%>|$(?![^]))/gms;
const TOKEN = /\s*("[^"\\#]*"|'[^'\\]*'|\d[\d_]*(?:\.\d+)?|\.?[A-Za-z_]+|&\.[a-z_]+|\|\||\S)/g;
const MOST_TOKENS = 200;

const METHODS: Readonly<Record<string, (value: Value) => Value>> = {
  ".to_i": (value) => Number.parseInt(String(value).replaceAll("_", ""), 10) || 0,
  ".to_s": (value) => String(value ?? ""),
  ".presence": (value) => (String(value ?? "").trim() === "" ? null : value),
};

class ErbError extends Error {}

export function renderErb(source: string, path: string, env: Environment): string {
  return source.replaceAll(TAG, (tag, kind: string | undefined, code: string, offset: number) => {
    if (tag === "<%%") return "<%";
    if (kind === "#" || (kind === "=" && isInComment(source, offset))) return "";
    try {
      if (kind !== "=" || !tag.trimEnd().endsWith("%>")) throw unsupported();
      return String(new Parser(code, env).whole()() ?? "");
    } catch (error) {
      if (!(error instanceof ErbError)) throw error;
      const line = source.slice(0, offset).split("\n").length;
      throw new UsageError(
        `${path}, line ${line}: ${tag.trim().split("\n")[0]!.trim().slice(0, 120)} ${error.message}`,
      );
    }
  });
}

/** Whatever Ruby would print there, YAML then ignores. */
function isInComment(source: string, offset: number): boolean {
  return source
    .slice(source.lastIndexOf("\n", offset) + 1, offset)
    .trimStart()
    .startsWith("#");
}

function unsupported(): ErbError {
  return new ErbError(
    'needs Ruby. Only lookups of ENV are read, such as <%= ENV.fetch("NAME", 5) %> or <%= ENV["NAME"] || 5 %>. Give this worker a file of its own, or use flags.',
  );
}

class Parser {
  readonly #tokens: string[];

  constructor(
    code: string,
    private readonly env: Environment,
  ) {
    this.#tokens = [...code.trim().matchAll(TOKEN)].map(([, token]) => token!);
    if (this.#tokens.length > MOST_TOKENS) throw unsupported();
  }

  whole(): Term {
    const term = this.#either();
    if (this.#tokens.length > 0) throw unsupported();
    return term;
  }

  #either(): Term {
    const first = this.#called(this.#atom());
    if (!this.#takes("||") && !this.#takes("or")) return first;
    const second = this.#either();
    return () => {
      const value = first();
      return value === null || value === false ? second() : value;
    };
  }

  #called(receiver: Term): Term {
    const token = this.#tokens[0] ?? "";
    const name = token.replace(/^&/, "");
    if (!Object.hasOwn(METHODS, name)) return receiver;
    this.#tokens.shift();
    return this.#called(() => {
      const value = receiver();
      return value === null && token !== name ? null : METHODS[name]!(value);
    });
  }

  #atom(): Term {
    const token = this.#tokens.shift() ?? "";
    if (/^["']./s.test(token)) return () => token.slice(1, -1);
    if (/^\d/.test(token)) return () => Number(token.replaceAll("_", ""));
    if (token === "true" || token === "false") return () => token === "true";
    if (token === "nil") return () => null;
    if (token === "(") return this.#before(")");
    if (token === "Integer" && this.#takes("(")) return integer(this.#before(")"));
    if (token === "ENV" && this.#takes("[")) return this.#lookUp(this.#before("]"), () => null);
    if (token === "ENV" && this.#takes(".fetch")) return this.#fetch();
    throw unsupported();
  }

  #fetch(): Term {
    const hasParentheses = this.#takes("(");
    const name = this.#either();
    let fallback = this.#takes(",") ? this.#either() : undefined;
    if (hasParentheses && !this.#takes(")")) throw unsupported();
    if (this.#takes("{")) fallback = this.#before("}");
    const missing = (): never => {
      throw new ErbError(`has no default, and ${name()} is not set.`);
    };
    return this.#lookUp(name, fallback ?? missing);
  }

  #lookUp(name: Term, fallback: Term): Term {
    return () => {
      const key = String(name());
      return Object.hasOwn(this.env, key) ? this.env[key]! : fallback();
    };
  }

  #before(closing: string): Term {
    const term = this.#either();
    if (!this.#takes(closing)) throw unsupported();
    return term;
  }

  #takes(token: string): boolean {
    return this.#tokens[0] === token && this.#tokens.shift() !== undefined;
  }
}

function integer(term: Term): Term {
  return () => {
    const value = term();
    if (!/^\s*\d+\s*$/.test(String(value)))
      throw new ErbError(`needs a whole number, but got ${JSON.stringify(value)}.`);
    return Number(value);
  };
}
