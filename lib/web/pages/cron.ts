import { CronSchedules, type ScheduleRecord } from "../../api/index.js";
import { clip } from "../../base/humanize.js";
import { button, changeForm } from "../ui/forms.js";
import { code, DASH, href, html, link, muted } from "../ui/html.js";
import { QUEUE } from "../ui/jobs.js";
import { badge, card, empty, live, when } from "../ui/parts.js";
import { table, twoLines } from "../ui/table.js";
import type { Page } from "../visit.js";

export const cron: Page = async (visit) => {
  const schedules = await new CronSchedules(visit.source).all();
  const rows = table<ScheduleRecord>(
    [
      {
        title: "Schedule",
        kind: "main",
        cell: (row) => twoLines(clip(row.name), code(`${row.class}(${row.args.slice(1, -1)})`)),
      },
      {
        title: "When",
        cell: ({ expression, zone }) => html`${code(expression.replace(` ${zone}`, ""))} ${muted(clip(zone))}`,
      },
      QUEUE,
      {
        title: "Last run",
        kind: "number",
        cell: ({ lastRun }) => (lastRun ? link(href("job", { jid: lastRun.jid }), when(lastRun.at)) : DASH),
      },
      {
        title: "Next run",
        kind: "number",
        cell: ({ isActive, nextAt }) => (isActive ? when(nextAt) : badge("no workers")),
      },
      visit.canChange && {
        title: "Actions",
        kind: "buttons",
        cell: ({ id, isActive }) => isActive && changeForm(visit, { schedule: id }, button("run-now", "Run now")),
      },
    ],
    schedules,
  );
  const none = empty(
    "cron",
    "No schedules",
    html`Export ${code('cron("0 3 * * *", MyJob)')} from a file that a worker loads.`,
  );
  return {
    title: "Cron",
    section: "cron",
    lead: "The schedules that the workers have loaded",
    isLive: true,
    body: live("cron", card(undefined, schedules.length > 0 ? rows : none)),
  };
};
