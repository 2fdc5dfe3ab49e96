// The forms that answer questions. No button drops typed text without saying so.

import { busy, refusal, submitting } from "../buttons.js";
import { h } from "../dom.js";
import { draft, draftKey, textBox } from "../drafts.js";
import { capital, withCode } from "../format.js";
import { taskLink } from "../parts.js";
import { part, setPart, state } from "../store.js";
import { prose } from "./documents.js";

const CHOICE_NAMES = { guide: "Ask the supervisor agent", restart: "Continue" };
const choiceName = (choice) => CHOICE_NAMES[choice] ?? capital(choice.replace("-", " "));
const requestFor = (id) => ({ button: "answer", target: id });
const keyFor = (id) => draftKey(state.head.batchId, requestFor(id));

const reachesWorker = (choice) => !["skip", "fail"].includes(choice);
const hasText = (id) => Boolean(draft(keyFor(id))?.trim());

/** `takesText` says which choices send the text box. */
function form(id, { takesText, sender }, fields, choices) {
  const send = submitting(state.head.batchId, requestFor(id));
  const onsubmit = (event) => {
    const dropsText = hasText(id) && !takesText(event.submitter.value);
    setPart(id, { refused: dropsText && event.submitter.textContent });
    if (dropsText) event.preventDefault();
    else send(event);
  };
  const refused = hasText(id) && part(id).refused;
  const notice = refused && refusal({ error: `${refused} would not send what you have typed`, hint: `press ${sender} to send it, or delete the text` });
  return h("form.need.question", { key: id, "aria-label": `Question ${id}`, onsubmit }, fields, notice, h("div.choices", choices));
}

function option(id, { choice, does, risk }, { name = choiceName(choice), isMain, needsText }) {
  const props = { name: "choice", value: choice, formnovalidate: !needsText, class: isMain && "primary", ...busy(requestFor(id)) };
  return h("div.option", h("button", props, name), h("small", `${capital(does)}.`, risk && ` Risk: ${risk}.`));
}

/** The answer restarts the worker, with the text as a message. */
function workerQuestion({ id, taskId, workerQuestion: asked, options }) {
  const fields = [h("h3", taskLink(taskId), " asks:"), prose(asked), textBox(keyFor(id), "Your answer", { required: true })];
  const answer = option(id, { choice: "restart", does: "its worker continues with your answer" }, { name: "Answer", isMain: true, needsText: true });
  const others = options.filter(({ choice }) => choice !== "restart").map((each) => option(id, each, {}));
  return form(id, { takesText: reachesWorker, sender: "Answer" }, fields, [answer, others]);
}

function recoveryQuestion({ id, taskId, why, evidence, options, recommended }) {
  const fields = [
    h("h3", taskId && taskLink(taskId), ` Question ${id}: `, withCode(why)),
    h("pre.evidence", { tabindex: 0 }, evidence),
    taskId && textBox(keyFor(id), "Message for the worker", { rows: 2, placeholder: "A message for the worker, if any" }),
  ];
  const choices = options.map((each) => option(id, each, { isMain: each.choice === recommended }));
  return form(id, { takesText: reachesWorker, sender: choiceName("restart") }, fields, choices);
}

/** The choice that `wordy` names needs a text, and a rejection may give one as its reason. */
function projectQuestion({ id, why, plan, evidence, options, recommended, wordy }) {
  const fields = [
    h("h3.asked", `Question ${id}: `, withCode(why)),
    evidence && h("div.plan", { tabindex: 0 }, plan ? prose(plan) : h("pre", evidence)),
    wordy && textBox(keyFor(id), wordy === "answer" ? "Your answer" : "What should change?", { required: true }),
  ];
  const choices = options.map((each) => option(id, each, { isMain: each.choice === (hasText(id) ? wordy : recommended), needsText: each.choice === wordy }));
  return form(id, { takesText: (choice) => [wordy, "reject"].includes(choice), sender: wordy && choiceName(wordy) }, fields, choices);
}

export function question(asked) {
  if (asked.workerQuestion) return workerQuestion(asked);
  return asked.symptom ? recoveryQuestion(asked) : projectQuestion(asked);
}
