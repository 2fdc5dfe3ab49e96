// Is it going well, when will it end, what has it cost, and does it need me?

import { h } from "../dom.js";
import { meter, tally } from "../parts.js";
import { batchNow, href, isMoving, state, tasks } from "../store.js";
import { STATES, capital, clock, counted, dollars, duration, money, phaseName, resultTone, sign } from "../words.js";
import { phaseBar } from "./project.js";

export const needCount = () => state.head.needCount + state.head.questions.length;

function tile(label, figure, note, bar, tone) {
  return h("section.tile", { "aria-label": label, class: tone }, h("h2", label), h("p.big", figure), bar, h("p.note", note));
}

const shortfall = ({ state: own, validated }) => (own !== "complete" ? capital(own) : validated ? "Had no QA" : "Not validated");

function health(head) {
  if (head.engineDied) return ["failed", "Engine died"];
  if (head.awaitsHead) return ["held", "Cluster lost"];
  if (head.result && head.endedAt && !head.result.isSuccess) return [resultTone(head.result), shortfall(head.result)];
  if (head.integratedAt) return ["succeeded", "Integrated"];
  if (head.atRest && head.questions.some((each) => !each.symptom)) return ["held", "Has a question"];
  if (head.phase === "paused") return ["held", head.atRest ? "Paused" : "Pausing"];
  if (head.atRest || head.phase === "stopped") return [{ completed: "succeeded", failed: "failed" }[head.phase] ?? "held", capital(head.phase)];
  return head.failedTasks || head.heldTasks ? ["held", "Has trouble"] : ["running", "Going well"];
}

function progress(head) {
  const counts = {};
  for (const { status } of tasks()) counts[status] = (counts[status] ?? 0) + 1;
  const others = Object.keys(STATES).filter((each) => counts[each] && !["succeeded", "pending"].includes(each));
  const stage = head.project && (head.result.stop ?? (head.result.state !== "complete" && `In ${phaseName(head.project.stage)}`));
  const landed = head.totalTasks && `${head.succeededTasks} of ${head.totalTasks} landed`;
  const note = [stage, landed, ...others.map((each) => `${counts[each]} ${each}`), !head.verified && "unverified", !stage && !landed && "No task was run"].filter(Boolean);
  const [status, words] = health(head);
  return tile("Progress", [sign(status), words], note.join(" · "), head.project ? phaseBar(head.project) : tally(counts, head.totalTasks));
}

function time(head) {
  const spent = batchNow() - head.startedAt;
  if (head.endedAt) return tile("Time", `Took ${duration(spent)}`, `Ended ${clock(head.endedAt)}`);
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

function attention(head) {
  if (needCount()) {
    const { taskId, why, what } = head.questions[0] ?? head.needs[0];
    const count = counted(needCount(), head.needCount ? "thing" : "question");
    return tile("Needs you", [sign("held"), h("a", { href: href({}) }, count)], [taskId, why ?? what].join(" "), null, "urgent");
  }
  if (head.canIntegrate) return tile("Needs you", "To integrate", ["Run ", h("code", "taskplane orch-integrate")]);
  if (head.review) return tile("Needs you", "To review", ["Begin with the ", h("a", { href: href({ view: "files" }) }, "summary")]);
  if (!head.atRest) return tile("Needs you", "Nothing", "You can leave it alone");
  if (head.project && head.reach === "past") return tile("Needs you", "Nothing", "A later run has begun");
  if (head.project?.publishedTaskIds.length && !head.project.handedTo) return tile("Needs you", "To run the plan", ["Run ", h("code", `taskplane autopilot ${head.project.slug}`)]);
  if (head.result?.isSuccess === false && head.integratedAt) return tile("Needs you", "Nothing", "It was integrated as it was");
  const left = head.totalTasks - head.succeededTasks;
  if (!left) return tile("Needs you", "Nothing", "Nothing is left to do");
  return tile("Needs you", `${left} not landed`, head.reach !== "past" ? ["To continue, run ", h("code", "taskplane orch all")] : "A later batch has begun");
}

export const glance = () => h("div.glance", [progress, time, cost, attention].map((each) => each(state.head)));
