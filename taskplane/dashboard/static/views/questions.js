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

function form(id, onsubmit, ...children) {
  return h("form.need.question", { key: id, "aria-label": `Question ${id}`, onsubmit }, children);
}

function option(id, { choice, does, risk }, { name = choiceName(choice), isMain, needsText }) {
  const props = { name: "choice", value: choice, formnovalidate: !needsText, class: isMain && "primary", ...busy(requestFor(id)) };
  return h("div.option", h("button", props, name), h("small", `${capital(does)}.`, risk && ` Risk: ${risk}.`));
}

/** The answer restarts the worker, with the text as a message. */
function workerQuestion({ id, taskId, workerQuestion: asked, options }) {
  const others = options.filter(({ choice }) => choice !== "restart");
  return form(
    id,
    submitting(state.head.batchId, requestFor(id)),
    h("h3.asked", taskLink(taskId), " asks: ", withCode(asked)),
    textBox(keyFor(id), "Your answer", { required: true }),
    h("div.choices", option(id, { choice: "restart", does: "its worker continues with your answer" }, { name: "Answer", isMain: true, needsText: true }), others.map((each) => option(id, each, {}))),
  );
}

function recoveryQuestion({ id, taskId, why, evidence, options, recommended }) {
  return form(
    id,
    submitting(state.head.batchId, requestFor(id)),
    h("h3", taskId && taskLink(taskId), ` Question ${id}: `, withCode(why)),
    h("pre.evidence", { tabindex: 0 }, evidence),
    taskId && textBox(keyFor(id), "Message for the worker", { rows: 2, placeholder: "A message for the worker, if any" }),
    h("div.choices", options.map((each) => option(id, each, { isMain: each.choice === recommended }))),
  );
}

/** Only the choice that `wordy` names takes a text. */
function projectQuestion({ id, why, plan, evidence, options, recommended, wordy }) {
  const hasText = Boolean(draft(keyFor(id))?.trim());
  const send = submitting(state.head.batchId, requestFor(id));
  const onsubmit = (event) => {
    const { value } = event.submitter;
    const dropsText = hasText && value !== wordy;
    setPart(id, { refused: dropsText && value });
    if (dropsText) event.preventDefault();
    else send(event);
  };
  const refused = hasText && part(id).refused;
  return form(
    id,
    onsubmit,
    h("h3.asked", `Question ${id}: `, withCode(why)),
    evidence && h("div.plan", { tabindex: 0 }, plan ? prose(plan) : h("pre", evidence)),
    wordy && textBox(keyFor(id), wordy === "answer" ? "Your answer" : "What should change?", { required: true }),
    refused && refusal({ error: `${choiceName(refused)} would not send what you have typed`, hint: `press ${choiceName(wordy)} to send it, or delete the text` }),
    h("div.choices", options.map((each) => option(id, each, { isMain: each.choice === (hasText ? wordy : recommended), needsText: each.choice === wordy }))),
  );
}

export function question(asked) {
  if (asked.workerQuestion) return workerQuestion(asked);
  return asked.symptom ? recoveryQuestion(asked) : projectQuestion(asked);
}
