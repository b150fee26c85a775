import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { ROOT } from "./support/files.js";
import { startRedis } from "./support/redis.js";
import { runTypeScript, typeCheck } from "./support/typescript.js";

const FENCED = /^ *```(\w*).*\n([^]*?)^ *```$/gm;

const read = (path) => readFileSync(join(ROOT, path), "utf8");
const filesIn = (folder, extension) =>
  readdirSync(join(ROOT, folder))
    .filter((name) => name.endsWith(extension))
    .map((name) => join(folder, name));

const examples = filesIn("docs/examples", ".ts");
const pages = [...filesIn(".", ".md"), ...filesIn("docs", ".md")];

/** Whole lines, without their indentation. */
function outline(code) {
  return `\n${code.trim().replaceAll(/^ +| +$/gm, "")}\n`;
}

function codeBlocks(page, language) {
  return [...read(page).matchAll(FENCED)].filter((match) => match[1] === language).map((match) => match[2]);
}

function prose(page) {
  return read(page).replaceAll(FENCED, "");
}

function relativeLinks(page) {
  const text = prose(page).replaceAll(/`[^`\n]*`/g, "");
  const links = [...text.matchAll(/\]\(([^)\s]+)\)/g)].map((match) => match[1]);
  return links.filter((link) => !/^[a-z]+:/.test(link));
}

/** As GitHub names them. */
function anchors(page) {
  const headings = [...prose(page).matchAll(/^#+ (.*)$/gm)].map((match) => match[1].toLowerCase());
  return headings.map((heading) => heading.replaceAll(/[^\p{L}\p{N}_ -]/gu, "").replaceAll(" ", "-"));
}

function resolves(link, page) {
  const [path, anchor] = link.split("#");
  const target = path === "" ? page : join(dirname(page), decodeURI(path));
  if (!existsSync(join(ROOT, target))) return false;
  return anchor === undefined || !target.endsWith(".md") || anchors(target).includes(anchor);
}

describe("the docs", () => {
  it("have examples that type-check", () => typeCheck("docs/examples"));

  for (const example of examples) {
    it(`${example} runs, and exits by itself`, async () => {
      const redis = await startRedis();
      const { code, output } = await runTypeScript(join(ROOT, example), { env: { REDIS_URL: redis.url } });
      assert.equal(code, 0, output);
    });
  }

  for (const page of pages) {
    it(`${page} shows only TypeScript that is in an example`, () => {
      const sources = examples.map((example) => outline(read(example)));
      const parts = codeBlocks(page, "ts").flatMap((block) => block.split(/\n\s*\n/));
      const strays = parts.filter((part) => !sources.some((source) => source.includes(outline(part))));
      assert.ok(strays.length === 0, `These are in no file of docs/examples:\n\n${strays.join("\n\n")}`);
    });

    it(`${page} has no broken links`, () => {
      const broken = relativeLinks(page).filter((link) => !resolves(link, page));
      assert.deepEqual(broken, []);
    });
  }
});
