import { Runs, Workflows, type WorkflowStep, type WorkflowSummary } from "../../api/index.js";
import { clip, formatCount } from "../../base/humanize.js";
import { button, changeForm } from "../ui/forms.js";
import { code, href, html, link, type Content, type Html } from "../ui/html.js";
import { badge, card, empty, live, span, tabs, tags, toneOf, when } from "../ui/parts.js";
import { PAGE_SIZE, pager, pagingOf, table, twoLines } from "../ui/table.js";
import { timelineColumn } from "../ui/timeline.js";
import { outcomeCard, preview } from "../ui/values.js";
import { Refusal, type Page, type Visit } from "../visit.js";

const GROUPS = ["active", "failed", "done", "cancelled"] as const;

const groupOf = ({ state }: WorkflowSummary): string => GROUPS.find((group) => group === state) ?? "active";

function elapsed({ startedAt, endedAt }: WorkflowSummary | WorkflowStep): Content {
  return span((endedAt?.getTime() ?? Date.now()) - startedAt.getTime());
}

export const workflows: Page = async (visit) => {
  const all: WorkflowSummary[] = [];
  for await (const each of new Workflows(visit.source)) all.push(each);
  const group = visit.query.choice("state", GROUPS);
  const within = (name: string | undefined): WorkflowSummary[] => all.filter((each) => !name || groupOf(each) === name);
  const paging = pagingOf(visit.query.number("page", 1), within(group).length);
  const shown = within(group).slice(paging.offset, paging.offset + PAGE_SIZE);

  const choices = [undefined, ...GROUPS].map((state) => {
    const label = `${state ?? "all"} ${formatCount(within(state).length)}`;
    return [label, visit.here({ state, page: undefined }), state === group] as const;
  });
  const rows = table<WorkflowSummary>(
    [
      {
        title: "Workflow",
        kind: "main",
        cell: ({ jid, name }) => twoLines(link(href("workflow", { jid }), clip(name)), code(jid)),
      },
      { title: "State", cell: ({ state }) => badge(state) },
      { title: "Took", kind: "number", cell: elapsed },
      { title: "Started", kind: "number", cell: ({ startedAt }) => when(startedAt) },
      visit.canChange && { title: "Actions", kind: "buttons", cell: (each) => workflowButtons(visit, each) },
    ],
    shown,
  );
  const none = empty(
    "workflows",
    "No workflows",
    html`A ${code("Workflow")} or a ${code("chain")} shows here once it has started.`,
  );
  const list = shown.length > 0 ? [rows, pager(paging, (page) => visit.here({ page }))] : none;
  return {
    title: "Workflows",
    section: "workflows",
    lead: "Workflows and chains, newest first",
    isLive: true,
    body: live("workflows", card(undefined, list, all.length > 0 && tabs(choices))),
  };
};

function workflowButtons(visit: Visit, workflow: WorkflowSummary): Html | false {
  const fields = { jid: workflow.jid };
  if (groupOf(workflow) === "active") return changeForm(visit, fields, button("cancel", "Cancel", "danger"));
  return workflow.state === "failed" && changeForm(visit, fields, button("resume", "Resume"));
}

export const workflow: Page = async (visit) => {
  const jid = visit.query.required("jid");
  const [found, run] = await Promise.all([new Workflows(visit.source).get(jid), new Runs(visit.source).get(jid)]);
  if (!found) throw new Refusal(404, "That workflow has not started, or is no longer kept.");
  const time = html`started ${when(found.startedAt)} ${found.endedAt && html`and took ${elapsed(found)}`}`;
  return {
    title: found.name,
    section: "workflows",
    lead: html`${badge(found.state)} ${link(href("job", { jid }), code(jid))} · ${time}`,
    tools: live("workflow-buttons", workflowButtons(visit, found)),
    isLive: true,
    body: live("workflow", [await stepsCard(visit, found), run && outcomeCard(run)]),
  };
};

async function stepsCard(visit: Visit, { jid, startedAt, endedAt }: WorkflowSummary): Promise<Html> {
  const offset = (Math.max(1, visit.query.number("page", 1)) - 1) * PAGE_SIZE;
  const { entries, total } = await new Workflows(visit.source).steps(jid, { offset, count: PAGE_SIZE });
  if (total === 0)
    return card(
      "Steps",
      empty("workflows", "No steps yet", "A child shows once it is dispatched, and a step once it ends."),
    );

  const end = endedAt?.getTime() ?? Date.now();
  const timeline = timelineColumn<WorkflowStep>(startedAt, entries, (step) => [
    {
      from: step.startedAt.getTime(),
      to: step.endedAt?.getTime() ?? (step.kind === "push" ? step.startedAt.getTime() : end),
      tone: step.kind === "sleep" ? "neutral" : toneOf(step.state),
    },
  ]);
  const rows = table<WorkflowStep>(
    [
      { title: "Step", kind: "main", cell: stepCell },
      { title: "State", cell: ({ state }) => badge(state) },
      timeline,
      { title: "Took", kind: "number", cell: (step) => (step.kind === "push" ? span(undefined) : elapsed(step)) },
    ],
    entries,
  );
  return card("Steps", [rows, pager(pagingOf(offset / PAGE_SIZE + 1, total), (page) => visit.here({ page }))]);
}

function stepCell({ kind, name, jid, value, error, dueAt, endedAt }: WorkflowStep): Html {
  const title = jid ? link(href("job", { jid }), clip(name)) : clip(name);
  const result = error
    ? html`<span class="error">${clip(`${error.name}: ${error.message}`)}</span>`
    : value !== undefined && code(preview(value));
  return twoLines(html`${title} ${tags([kind])}`, result || (dueAt && !endedAt && html`ends ${when(dueAt)}`));
}
