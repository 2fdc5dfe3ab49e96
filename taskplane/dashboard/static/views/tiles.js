// Is it going well, when will it end, what has it cost, and does it need me?

import { h } from "../dom.js";
import { meter, tally } from "../parts.js";
import { batchNow, href, isMoving, state, tasks } from "../store.js";
import { STATES, capital, clock, counted, dollars, duration, money, phaseName, sign, withCode } from "../format.js";
import { phaseBar } from "./project.js";

export const needCount = () => state.head.needCount + state.head.questions.length;

function tile(label, figure, note, bar, tone) {
  return h("section.tile", { "aria-label": label, class: tone }, h("h2", label), h("p.big", figure), bar, h("p.note", note));
}

function progress(head) {
  const counts = {};
  for (const { status } of tasks()) counts[status] = (counts[status] ?? 0) + 1;
  const others = Object.keys(STATES).filter((each) => counts[each] && !["succeeded", "pending"].includes(each));
  const stage = head.project && (head.result.stop ?? (head.result.state !== "complete" && `In ${phaseName(head.project.stage)}`));
  const landed = head.totalTasks && `${head.succeededTasks} of ${head.totalTasks} landed`;
  const note = [stage, landed, ...others.map((each) => `${counts[each]} ${each}`), head.succeededTasks > 0 && !head.verified && "unverified", !stage && !landed && "No task was run"].filter(Boolean);
  return tile("Progress", [sign(head.health.tone), head.health.headline], note.map((each, n) => [n > 0 && " · ", h("span.whole", each)]), head.project ? phaseBar(head.project) : tally(counts, head.totalTasks));
}

function waitingTime({ sharedWait: { cause, until }, secondsLeft, project }) {
  const wait = duration(until - batchNow());
  const end = secondsLeft != null && !project && clock(Date.now() + secondsLeft * 1000);
  if (cause === "rate_limit") return tile("Time", `Waits ${wait}`, [`Continues at ${clock(until)}`, end && ` · ends about ${end}`]);
  return tile("Time", "Unknown", [`Next try at ${clock(until)}`, end && ` · ends about ${end} at the earliest`]);
}

function time(head) {
  const spent = batchNow() - head.startedAt;
  if (head.endedAt) return tile("Time", `Took ${duration(spent)}`, `Ended ${clock(head.endedAt)}`);
  if (head.sharedWait) return waitingTime(head);
  // Only tasks can be forecast, and a project has more than those.
  if (head.project && isMoving()) return tile("Time", `${duration(spent)} so far`, head.secondsLeft == null ? `Started ${clock(head.startedAt)}` : `Its tasks need about ${duration(head.secondsLeft * 1000)} more`);
  if (head.secondsLeft == null) return tile("Time", "On hold", `Started ${clock(head.startedAt)}`);
  const left = head.secondsLeft * 1000;
  const basis = head.isGuess ? "a guess" : `${duration(spent)} so far`;
  return tile("Time", `${left < 60000 ? "Under 1 min" : duration(left)} left`, `Ends about ${clock(Date.now() + left)} · ${basis}`, meter(spent / (spent + left)));
}

function cost({ usage, budgetUsd, costLeftUsd, overBudget, endedAt, project }) {
  const spent = usage.costUsd ?? 0;
  const total = !endedAt && !project && costLeftUsd ? spent + costLeftUsd : null;
  const isTight = budgetUsd && (overBudget || total > budgetUsd);
  const notes = [
    budgetUsd ? `of ${dollars(budgetUsd)}${overBudget ? ", all spent" : ""}` : "No budget is set",
    total && `heading for ${dollars(total)}${isTight ? ", over budget" : ""}`,
  ];
  const figure = usage.calls ? capital(money(usage)) : "Nothing yet";
  return tile("Cost", figure, notes.filter(Boolean).join(" · "), budgetUsd && meter(spent / budgetUsd, isTight ? "held" : "running"));
}

function planCommands({ slug, publishedTaskIds, hasChildren }) {
  const plain = hasChildren ? "" : `, or \`taskplane orch ${publishedTaskIds.join(" ")}\` without QA`;
  return `Run \`taskplane autopilot ${slug}\`${plain}`;
}

function attention(head) {
  if (needCount()) {
    const { taskId, gist, what } = head.questions[0] ?? head.needs[0];
    const count = counted(needCount(), head.needCount ? "thing" : "question");
    return tile("Needs you", [sign("held"), h("a", { href: href({}) }, count)], withCode([taskId, gist ?? what].join(" ")), null, "urgent");
  }
  if (head.canIntegrate) return tile("Needs you", "To integrate", ["Run ", h("code", "taskplane orch-integrate")]);
  if (head.review) return tile("Needs you", "To review", ["Begin with the ", h("a", { href: href({ view: "files" }) }, "summary")]);
  if (head.concerns.length) return tile("Needs you", [sign("held"), h("a", { href: href({}) }, "Have a look")], withCode(capital(head.concerns[0])), null, "urgent");
  if (!head.atRest) return tile("Needs you", "Nothing", "You can leave it alone");
  if (head.laterRunId) return tile("Needs you", "Nothing", [h("a", { href: href({ batch: head.laterRunId }) }, "A later run"), " continues this project"]);
  if (head.project?.publishedTaskIds.length && !head.project.handedTo) return tile("Needs you", "To run the plan", withCode(planCommands(head.project)));
  if (head.result?.isSuccess === false && head.integratedAt) return tile("Needs you", "Nothing", "It was integrated as it was");
  const left = head.totalTasks - head.succeededTasks;
  if (!left) return tile("Needs you", "Nothing", "Nothing is left to do");
  return tile("Needs you", `${left} not landed`, head.reach !== "past" ? ["To continue, run ", h("code", "taskplane orch all")] : "A later batch has begun");
}

export const tiles = () => h("div.tiles", [progress, time, cost, attention].map((each) => each(state.head)));
