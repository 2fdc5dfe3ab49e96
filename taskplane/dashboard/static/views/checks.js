// The merge queue's runs of the checks that included a task.

import { h } from "../dom.js";
import { badge, capital, clock, counted, withCode } from "../format.js";
import { empty, taskLink } from "../parts.js";
import { part, setPart, state } from "../store.js";
import { log } from "./log.js";

export function checkResult({ name, status, how, failedTests, reruns, flaky }) {
  const again = status === "passed" ? "passed on a rerun, so it is flaky" : `failed in ${counted(reruns, "rerun")} too`;
  const tag = reruns > 0 && (status !== "passed" || flaky.length > 0) && h("span.tag", again);
  return h("p.result", badge(status === "passed" ? "succeeded" : "failed", status), " ", withCode(name), ` ${how} ${failedTests.join(", ")} `, tag);
}

function outcome({ results, atFault, hasLanded }, taskId) {
  if (results.every((result) => result.status === "passed")) return badge("succeeded", "passed");
  if (atFault === taskId) return badge("failed", "this task was at fault");
  if (atFault) return badge("skipped", `${atFault} was at fault`);
  return badge("held", hasLanded ? "landed, with failures that it did not cause" : "failed; no task was found at fault");
}

function round(checked, taskId, isLatest) {
  const { time, taskIds, purpose, atFault, results, logs } = checked;
  const key = `round ${time} ${taskIds}`;
  const { open = isLatest && (!atFault || atFault === taskId) } = part(key);
  const others = taskIds.filter((id) => id !== taskId);
  const company = others.length ? ["Checked together with ", others.map((id, n) => [n > 0 && ", ", taskLink(id)])] : "Checked alone";
  const fallback = results.map((result) => result.output).join("");
  const output = () => logs.length ? logs.map(({ name, failureFrom }) => log(name, { failureFrom, fallback })) : fallback && h("pre.log", fallback);
  return h(
    "details.round",
    { key, open, ontoggle: (event) => setPart(key, { open: event.target.open }) },
    h("summary", outcome(checked, taskId), " ", h("time", clock(time, "medium")), " ", company, purpose && h("small.below", purpose)),
    open && h("div", results.map(checkResult), output()),
  );
}

export function checks({ rounds, runningLog }, taskId) {
  const { runningCheck } = state.head;
  const running = runningLog && runningCheck && h("article", h("p", badge("merging", "running now"), " ", withCode(capital(runningCheck))), log(runningLog, { isLive: true }));
  if (!running && !rounds.length) return empty("No check has run on its merge.");
  return [running, h("div", rounds.map((each, n) => round(each, taskId, n === 0 && !running)))];
}
