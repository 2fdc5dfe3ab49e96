// What the operator must decide or should know, with the buttons that answer it.

import { busy, buttons, press, submitting } from "../buttons.js";
import { h } from "../dom.js";
import { card, empty, taskLink } from "../parts.js";
import { href, state } from "../store.js";
import { capital, withCode } from "../words.js";
import { prose } from "./papers.js";

function question({ id, taskId, why, evidence, options, recommended }) {
  const option = ({ choice, does, risk }) =>
    h(
      "label.choice",
      h("input", { type: "radio", name: "choice", value: choice, checked: choice === recommended }),
      h("span", h("strong", choice), choice === recommended && h("span.tag", "recommended"), h("small", `${capital(does)}. Risk: ${risk}.`)),
    );
  const words = h("input", { name: "text", "aria-label": "Words for the worker", placeholder: "Words for the worker, if any" });
  return h(
    "form.need.question",
    { key: id, "aria-label": `Question ${id}`, onsubmit: submitting(state.head.batchId, { button: "answer", target: id }) },
    h("h3", taskId && taskLink(taskId), ` Question ${id}: ${why}`),
    h("pre.evidence", { tabindex: 0 }, evidence),
    h("div.choices", options.map(option)),
    h("div.actions", taskId && words, h("button.primary", busy({ button: "answer", target: id }), "Answer")),
  );
}

/** Each choice is a button. Only the one that needs words sends them, as `ready` with words would be an answer. */
function projectQuestion({ id, why, plan, evidence, options, recommended, wordy }) {
  const [{ batchId }, request] = [state.head, { button: "answer", target: id }];
  const option = ({ choice, does }) => {
    const sends = choice === wordy ? {} : { type: "button", onclick: () => press(batchId, { ...request, choice }) };
    return h("div.option", h("button", { ...sends, ...busy(request), class: choice === recommended && "primary" }, capital(choice.replace("-", " "))), h("small", capital(does)));
  };
  const label = wordy === "answer" ? "Your answer" : "What should change?";
  return h(
    "form.need.question",
    { key: id, "aria-label": `Question ${id}`, onsubmit: submitting(batchId, { ...request, choice: wordy }) },
    h("h3.asked", `Question ${id}: `, withCode(why)),
    evidence && h("div.plan", { tabindex: 0 }, plan ? prose(plan) : h("pre", evidence)),
    wordy && h("textarea", { name: "text", rows: 3, required: true, "aria-label": label, placeholder: label }),
    h("div.choices", options.map(option)),
  );
}

function need({ taskId, what, how, runId, buttons: names }) {
  const [headline, ...rest] = what.split("\n");
  return h(
    "div.need",
    { key: taskId ?? what },
    h("div", h("h3", taskId && taskLink(taskId), " ", withCode(headline)), rest.length > 0 && h("pre.evidence", rest.join("\n")), h("p.how", withCode(how))),
    h("div.actions", buttons(names, taskId), runId && h("a", { href: href({ batch: runId }) }, "Go to it")),
  );
}

/** Of one task, or of the whole batch. */
export function needs(taskId) {
  const { head } = state;
  const isItsRejection = (id) => [id, id?.replace(/-\d+$/, "")].includes(`reject-${taskId}`);
  const isShown = (each) => !taskId || each.taskId === taskId || isItsRejection(each.taskId);
  const own = (each) => need(each.taskId === taskId ? { ...each, buttons: [] } : each); // A task's page has them already.
  const items = [...head.questions.filter(isShown).map((each) => (each.symptom ? question : projectQuestion)(each)), ...head.needs.filter(isShown).map(own)];
  const hidden = taskId ? 0 : head.needCount - head.needs.length;
  return items.length > 0 && card("Waiting for you", null, h("div", items), hidden > 0 && empty(`And ${hidden} more; filter the tasks below by their state.`));
}

export function warnings() {
  const { errors, warnings, baseFailures, flakyTests, verified } = state.head;
  const doubts = verified ? [] : ["The work is unverified: no check is set, or one could not judge a merge. `taskplane report` says which."];
  const lines = [...doubts, ...errors, ...warnings, ...baseFailures.map((each) => `Red on the base: ${each}`), ...flakyTests.map((each) => `Flaky: ${each}`)];
  return lines.length > 0 && card("Worth knowing", null, h("ul.lines", lines.slice(0, 30).map((line) => h("li", withCode(line)))));
}
