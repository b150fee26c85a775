// The dashboard in real Chromium, which is found on the PATH or named by CHROMIUM.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import express from "express";
import { chromium } from "playwright-core";
import { DeadSet, Queue, RetrySet } from "ts-sidekiq/api";
import { dashboard } from "ts-sidekiq/web";
import { addTo, enqueue, failedJob, jidOf, job } from "../api/fixtures.js";
import { onCleanup } from "../support/cleanup.js";
import { eventually } from "../support/eventually.js";
import { listen } from "../support/port.js";
import { range } from "../support/range.js";
import { useRedis } from "../support/redis.js";
import { PAGES } from "./support.js";

const OFFLINE = [
  "--disable-gpu",
  "--disable-quic",
  "--no-first-run",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
];

describe("the dashboard in a browser", () => {
  const redis = useRedis();
  let browser;

  before(async () => {
    const onPath = process.env.PATH.split(delimiter).map((folder) => join(folder, "chromium"));
    browser = await chromium.launch({ executablePath: process.env.CHROMIUM || onPath.find(existsSync), args: OFFLINE });
  });
  after(() => browser?.close());

  /** Whatever the browser complains of, such as a breach of the content security policy, fails the test. */
  async function open(first, options) {
    await enqueue(redis, "default", [job(100, { class: "Very".repeat(60), args: ["long ".repeat(200)] })]);
    await addTo(
      redis,
      "retry",
      range(30).map((number) => failedJob(number, { error_message: `<b>${"x".repeat(300)}` })),
    );
    const root = `${await listen(express().use("/jobs", dashboard({ auth: "none" })))}/jobs/`;
    const context = await browser.newContext({ baseURL: root, ...options });
    const page = await context.newPage();
    const complaints = [];
    page.on("pageerror", (error) => complaints.push(error.message));
    page.on("console", (message) => message.type() === "error" && complaints.push(message.text()));
    page.on("request", (request) => request.url().startsWith(root) || complaints.push(request.url()));
    onCleanup(async () => {
      await context.close();
      assert.deepEqual(complaints, []);
    });
    await page.goto(first);
    return page;
  }

  const press = (scope, name) => scope.getByRole("button", { name, exact: true }).click();

  it("fits every page on a phone", async () => {
    const page = await open("./", { viewport: { width: 360, height: 740 }, isMobile: true, hasTouch: true });
    for (const address of [...PAGES, "queue?name=default", `job?jid=${jidOf(100)}`, `job?jid=${jidOf(1)}`]) {
      await page.goto(address);
      assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360, address);
    }
  });

  it("keeps the overview's figures and chart live", async () => {
    const page = await open("./");
    await page.locator("canvas").nth(1).waitFor();
    await redis.client.set("stat:processed", "123456");
    await page.locator(".tile", { hasText: "123,456" }).waitFor();
    await page
      .locator(".u-legend")
      .first()
      .getByText(/^[1-9][\d,.]+$/)
      .waitFor();
  });

  it("retries the ticked jobs, and deletes only after a yes", async () => {
    const page = await open("retries");
    for (const index of [0, 1]) await page.getByLabel("Select this job").nth(index).check();
    await press(page, "Retry");
    await page.getByText("Queued 2 jobs for another try.").waitFor();

    await page.getByLabel("Select every job").check();
    await press(page, "Delete");
    await page.getByRole("dialog", { name: "Delete 25 jobs?" }).getByText("Go back").click();
    assert.equal(await new RetrySet().size(), 28);
    await press(page, "Delete");
    await press(page.getByRole("dialog"), "Delete");
    await page.getByText("Deleted 25 jobs.").waitFor();
    assert.deepEqual([await new RetrySet().size(), await new Queue().size()], [3, 3]);
  });

  it("can be driven by keyboard alone", async () => {
    const page = await open("busy");
    await page.keyboard.type("gr");
    await page.waitForURL(/retries$/);
    await page.keyboard.type("]");
    await page.waitForURL(/page=2$/);
    await page.keyboard.type("jjx");
    assert.equal(await page.locator("#selected-count").textContent(), "1 selected");
    await page.keyboard.type(`/${jidOf(100)}\n`);
    await page.getByRole("heading", { name: /^VeryVery/ }).waitFor();
  });

  it("follows the system's theme, and remembers a choice against it", async () => {
    const page = await open("./", { colorScheme: "dark" });
    const redness = async () =>
      Number(/\d+/.exec(await page.evaluate(() => getComputedStyle(document.body).backgroundColor)));
    assert.ok((await redness()) < 40);
    await press(page, "Switch between light and dark");
    await page.reload();
    assert.ok((await redness()) > 220);
  });

  it("works without scripts", async () => {
    const page = await open("retries", { javaScriptEnabled: false });
    await press(page, "Kill all");
    await page.getByRole("heading", { name: "Kill everything in this set (30 jobs)?" }).waitFor();
    await press(page, "Kill");
    await eventually(async () => (await new DeadSet().size()) === 30);
  });
});
