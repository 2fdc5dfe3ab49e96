// What the operator must decide or should know, with the buttons that answer it.

import { buttons } from "../buttons.js";
import { h } from "../dom.js";
import { capital, withCode } from "../format.js";
import { card, empty, taskLink } from "../parts.js";
import { href, state } from "../store.js";
import { question } from "./questions.js";

function need({ taskId, what, how, runId, buttons: names = [] }) {
  const [headline, ...rest] = what.split("\n");
  return h(
    "div.need",
    { key: taskId ?? what },
    h("div", h("h3", taskId && taskLink(taskId), " ", withCode(headline)), rest.length > 0 && h("pre.evidence", rest.join("\n")), how && h("p.how", withCode(how))),
    h("div.actions", buttons(names, taskId), runId && h("a", { href: href({ batch: runId }) }, "Go to it")),
  );
}

/** Of one task, or of the whole batch. */
export function needs(taskId) {
  const { head } = state;
  const isItsRejection = (id) => [id, id?.replace(/-\d+$/, "")].includes(`reject-${taskId}`);
  const isShown = (each) => !taskId || each.taskId === taskId || isItsRejection(each.taskId);
  const own = (each) => need(each.taskId === taskId ? { ...each, buttons: [] } : each); // A task's page has them already.
  const items = [...head.questions.filter(isShown).map(question), ...head.needs.filter(isShown).map(own)];
  const hidden = taskId ? 0 : head.needCount - head.needs.length;
  return items.length > 0 && card("Waiting for you", null, h("div", items), hidden > 0 && empty(`And ${hidden} more; filter the tasks below by their state.`));
}

/** For a batch that can no longer be changed. */
export const failures = () => state.head.failures.length > 0 && card("What did not land", null, h("div", state.head.failures.map(need)));

export function delays() {
  const { concerns, waits } = state.head;
  const list = (title, lines) => lines.length > 0 && card(title, null, h("ul.lines", lines.map((line) => h("li", withCode(line)))));
  return [list("May be stuck", concerns.map(capital)), list("Waiting for an agent", waits)];
}

export function warnings() {
  const { errors, warnings, baseFailures, flakyTests, verified, succeededTasks } = state.head;
  const doubts = verified || !succeededTasks ? [] : ["The work is unverified: no check is set, or one could not judge a merge. `taskplane report` says which."];
  const lines = [...doubts, ...errors, ...warnings, ...baseFailures.map((each) => `Checks fail on the base: ${each}`), ...flakyTests.map((each) => `Flaky: ${each}`)];
  return lines.length > 0 && card("Worth knowing", null, h("ul.lines", lines.slice(0, 30).map((line) => h("li", withCode(line)))));
}
