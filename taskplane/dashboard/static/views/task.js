// The page of one task or consultation.

import { every, resource } from "../api.js";
import { buttons } from "../buttons.js";
import { h } from "../dom.js";
import { empty, rowBadge, tabs, taskLink } from "../parts.js";
import { state } from "../store.js";
import { capital, clock, duration, money, withCode } from "../format.js";
import { checks } from "./checks.js";
import { diff } from "./diff.js";
import { checkpointNote, proseOr } from "./documents.js";
import { log } from "./log.js";
import { needs } from "./needs.js";
import { review } from "./reviews.js";
import { trail } from "./trail.js";

const TABS = { status: "Status", prompt: "Prompt", transcript: "Transcript", reviews: "Reviews", diff: "Diff", checks: "Checks", events: "Events" };
const CONSULTATION_TABS = { answer: "Answer", matter: "What it was given", transcript: "Transcript", events: "Events" };
const ERRAND_TABS = { events: "Events", transcript: "Transcript", checks: "Checks" };

const CONTENTS = {
  status: (found) => [checkpointNote(found.checkpointFrom), proseOr(found, state.head.endedAt ? "This batch has no STATUS.md for it." : "There is no STATUS.md yet. It is written when the task starts.")],
  prompt: (found) => proseOr(found, "Git no longer has its PROMPT.md as it was in this batch."),
  matter: (found) => proseOr(found, "It was given nothing."),
  answer: (found) => (found.verdict ? review(found) : proseOr(found, "It has given no answer.")),
  reviews: ({ reviews }) => (reviews.length ? reviews.map(review) : empty("It has had no review.")),
  checks: (found, { row }) => checks(found, row.taskId),
  diff,
};

function summary(row, facts) {
  const links = (ids) => ids.length > 0 && ids.slice(0, 30).map((id) => [state.rows.has(id) ? taskLink(id) : id, " "]);
  const followers = [...state.rows.values()].filter((each) => each.dependencies.includes(row.taskId));
  const entries = {
    Size: !row.role && !row.isErrand && row.size,
    Child: facts.child,
    Repositories: !row.role && row.repos.join(" → "),
    Lane: row.laneNumber,
    Node: row.node,
    "Waits for": row.pendingReason,
    "Lands after": links(row.buildsOn),
    Step: !row.role && row.status === "running" && row.step,
    Checklist: row.boxes?.join(" of "),
    Verified: row.status === "succeeded" && facts.verified != null && (facts.verified ? "yes" : "no"),
    Attempts: facts.attempts,
    "In lanes": facts.laneMs && duration(facts.laneMs),
    Cost: row.usage.calls && money(row.usage),
    After: links(row.dependencies),
    Before: links(followers.map((each) => each.taskId)),
    "Saved on": facts.partialProgressBranch,
  };
  return h("dl.facts", Object.entries(entries).map(([name, value]) => (value ? h("div", h("dt", name), h("dd", [value])) : null)));
}

function notes({ taskId, activity, attempt }, { exitReason, remarks = [], messages = [] }) {
  const isShownBelow = state.head.needs.some((need) => need.taskId === taskId && need.what.includes(exitReason));
  const message = ({ number, text, deliveredAt }) => `Message ${number}, ${deliveredAt ? `delivered ${clock(deliveredAt)}` : "not delivered yet"}: ${text}`;
  const lines = [activity && `Now: ${activity}`, attempt ? capital(attempt) : !isShownBelow && exitReason, ...remarks.map((each) => each.text), ...messages.map(message)].filter(Boolean);
  return lines.length > 0 && h("ul.lines.notes", lines.map((line) => h("li", withCode(line))));
}

function content(tab, context) {
  const { path, row, facts } = context;
  const isLive = ["running", "merging", "waiting", "orphaned"].includes(row.status); // Files change with no event.
  if (tab === "transcript") return facts.transcript ? log(facts.transcript, { isLive }) : empty("Loading…");
  const found = resource(`${path}/${tab}`, {}, [state.head.seq, isLive && every(1000)]);
  return found && !found.error ? CONTENTS[tab](found, context) : empty(found?.error ?? "Loading…");
}

export function task() {
  const { head, route } = state;
  const row = state.rows.get(route.task);
  if (!row) return h("section.card", empty(`This batch has no task ${route.task}.`));
  const path = `batches/${head.batchId}/tasks/${row.taskId}`;
  const facts = resource(`${path}/facts`, {}, [head.seq, head.reach]) ?? {};
  const parts = row.role ? CONSULTATION_TABS : row.isErrand ? ERRAND_TABS : TABS;
  const tab = Object.hasOwn(parts, route.tab) ? route.tab : row.role && !row.gist ? "transcript" : Object.keys(parts)[0];
  // Work is revised and rejected where it can be seen.
  const offered = (besideDiff) => buttons((facts.buttons ?? []).filter((name) => ["revise", "reject"].includes(name) === besideDiff), row.taskId, facts);
  const title = h("h1", h("span.id", row.taskId), " ", row.title, " ", rowBadge(row));
  return [
    h("section.card", { "aria-label": "Task" }, h("header", title, h("div.actions", offered(false))), summary(row, facts), notes(row, facts)),
    needs(row.taskId),
    tabs("Parts of the task", parts, tab, (name) => ({ task: row.taskId, tab: name })),
    h("div", tab === "events" ? trail(row.taskId) : h("section.card.paper", { key: tab, "aria-label": parts[tab] }, [content(tab, { path, row, facts, actions: offered(true) })])),
  ];
}
