// Money and tokens, by role and by task.

import { card, empty, meter, more, table, taskLink } from "../parts.js";
import { settings, state } from "../store.js";
import { capital, counted, money, tokens } from "../format.js";

const PAGE = 50;

function spending(name, entries) {
  const most = Math.max(...entries.map(([, , usage]) => usage.costUsd ?? 0));
  const line = ([key, label, usage]) => [key, label, most > 0 && meter((usage.costUsd ?? 0) / most), usage.calls, tokens(usage.inputTokens), tokens(usage.outputTokens), money(usage)];
  return table([name, "~", ">Calls", "~>Tokens in", "~>Tokens out", ">Cost"], entries.map(line));
}

export function costs() {
  const { usage, usageByRole, project } = state.head;
  if (!usage.calls) return card("Costs", null, empty("No agent has been called yet."));
  const called = [...state.rows.values()].filter((row) => row.usage.calls).sort((a, b) => b.usage.costUsd - a.usage.costUsd);
  const shown = called.slice(0, PAGE * settings().pages).map((row) => [row.taskId, [taskLink(row.taskId), " ", row.title], row.usage]);
  const unknown = usage.unpricedCalls > 0 && `The cost of ${counted(usage.unpricedCalls, "call")} is unknown`;
  return [
    card("By role", unknown, spending("Role", Object.entries(usageByRole).map(([role, own]) => [role, capital(role), own]))),
    card(project ? "By task and consultation" : "By task", "The dearest first", spending(project ? "Task or consultation" : "Task", shown), shown.length < called.length && more()),
  ];
}
