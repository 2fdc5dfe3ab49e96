// The buttons. Each is bound to the batch that it was drawn for.

import { post } from "./api.js";
import { h } from "./dom.js";
import { change, state } from "./store.js";
import { capital, withCode } from "./words.js";

const MOST_LINES = 6;
const FORMS = {
  retry: (id) => ({
    title: `Retry ${id}`,
    body: state.rows.get(id)?.isErrand ? h("p", "It is merged again, with what you have fixed.") : state.rows.get(id)?.role ? h("p", "It is asked again, and the project continues with its answer.") : [
      h("p", "A worker continues from the saved work, with any edits that you have made to the task's folder."),
      h("label.choice", h("input", { type: "checkbox", name: "fresh" }), "Start over, and keep the saved work aside"),
    ],
  }),
  skip: (id) => ({
    title: `Skip ${id}`,
    body: h("p", state.rows.get(id)?.isErrand ? "It is given up, and the branch stays as it is." : "Its work is saved, and the tasks that depend on it run without it."),
  }),
  revise: (id) => ({
    title: `Revise ${id}`,
    body: [
      h("p", "Its worker makes the change, which is reviewed, checked and landed. If that fails, the task stays as it is."),
      h("textarea", { name: "text", rows: 4, required: true, "aria-label": "Change", placeholder: "What should change?" }),
    ],
  }),
  reject: (id) => ({
    title: `Reject ${id}`,
    body: [
      h("p", "It comes off the branch, with the landed tasks that depend on it. Their work is saved, and a retry redoes it."),
      h("textarea", { name: "text", rows: 4, required: true, "aria-label": "Reason", placeholder: "What is wrong with it? Its worker will read this." }),
    ],
  }),
  steer: (id) => ({
    title: id === "all" ? "Steer every task with work left" : `Steer ${id}`,
    verb: "Send",
    body: h("textarea", { name: "text", rows: 4, required: true, "aria-label": "Message", placeholder: "What should the worker know?" }),
  }),
};

const nameOf = ({ button, target }) => `${button} ${target}`;
export const busy = (request) => ({ "aria-busy": String(state.pressing.has(nameOf(request))) });

export async function press(batchId, request) {
  const [name, form] = [nameOf(request), state.dialog];
  if (state.pressing.has(name)) return;
  state.pressing.add(name);
  change({ notice: null });
  const notice = await post(batchId, request);
  state.pressing.delete(name);
  change({ notice, dialog: !notice.error && state.dialog === form ? null : state.dialog });
  // What names a command, or comes with warnings, stays to be read.
  const isPlain = notice.lines?.length === 1 && !notice.lines[0].includes("`");
  if (isPlain) setTimeout(() => state.notice === notice && change({ notice: null }), 6000);
}

export function submitting(batchId, request) {
  return (event) => {
    event.preventDefault();
    press(batchId, { ...request, ...Object.fromEntries(new FormData(event.target)) });
  };
}

export function buttons(names, target) {
  const { batchId, phase } = state.head;
  return names.map((button) => {
    const onclick = FORMS[button]
      ? () => change({ dialog: { batchId, button, target }, notice: null })
      : () => press(batchId, { button, target, force: phase === "stopped" });
    const key = button === "resume" ? "pause" : button; // One takes the other's place, and its focus.
    const isMain = button === "resume" || button === "retry";
    const props = { key, onclick, class: isMain && "primary", disabled: state.link !== "live", ...busy({ button, target }) };
    return h("button", props, button === "steer" && target === "all" ? "Steer all" : capital(button));
  });
}

const refusal = ({ error, hint }) => h("div.refusal", { role: "alert" }, h("strong", `Refused: ${error}`), hint && h("p", "Next: ", withCode(hint)));

export function dialog() {
  const close = () => change({ dialog: null, notice: state.notice?.error ? null : state.notice });
  const drawn = (node) => node.open !== Boolean(state.dialog) && (node.open ? node.close() : node.showModal());
  const props = { drawn, oncancel: close, "aria-labelledby": "dialog-title" };
  if (!state.dialog) return h("dialog", props, null);
  const { batchId, button, target } = state.dialog;
  const { title, body, verb = capital(button) } = FORMS[button](target);
  const choices = h("footer", h("button", { type: "button", onclick: close }, "Cancel"), h("button.primary", busy(state.dialog), verb));
  const onsubmit = submitting(batchId, { button, target });
  return h("dialog", props, h("form", { onsubmit }, h("h2", { id: "dialog-title" }, title), h("div", body), state.notice?.error && refusal(state.notice), choices));
}

function said({ lines }) {
  const rest = lines.length - MOST_LINES;
  return h("div", lines.slice(0, MOST_LINES).map((line) => h("p", withCode(capital(line)))), rest > 0 && h("p", `And ${rest} more.`));
}

export function toast() {
  const notice = !state.dialog && state.notice?.lines?.length !== 0 && state.notice;
  const dismiss = h("button.quiet", { "aria-label": "Dismiss", onclick: () => change({ notice: null }) }, "✕");
  return h("div.toasts", { role: "status" }, notice && h("div.toast", notice.error ? refusal(notice) : said(notice), dismiss));
}
