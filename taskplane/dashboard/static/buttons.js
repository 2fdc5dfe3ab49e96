// The buttons. Each is bound to the batch that it was drawn for.

import { post } from "./api.js";
import { DIALOGS } from "./dialogs.js";
import { h } from "./dom.js";
import { draftKey, saveDraft } from "./drafts.js";
import { capital, withCode } from "./format.js";
import { change, state } from "./store.js";

const MOST_LINES = 6;

const nameOf = ({ button, target }) => `${button} ${target}`;
export const busy = (request) => ({ "aria-busy": String(state.pressing.has(nameOf(request))) });

/** Resolves to whether the request was accepted. */
export async function press(batchId, request) {
  const [name, form] = [nameOf(request), state.dialog];
  if (state.pressing.has(name)) return false;
  state.pressing.add(name);
  change({ notice: null });
  const notice = await post(batchId, request);
  state.pressing.delete(name);
  if (!notice.error) saveDraft(draftKey(batchId, request));
  change({ notice, dialog: !notice.error && state.dialog === form ? null : state.dialog });
  // What names a command, or comes with warnings, stays to be read.
  const isPlain = notice.lines?.length === 1 && !notice.lines[0].includes("`");
  if (isPlain) setTimeout(() => state.notice === notice && change({ notice: null }), 6000);
  return !notice.error;
}

export function submitting(batchId, request, onSent) {
  return async (event) => {
    event.preventDefault();
    if (await press(batchId, { ...request, ...Object.fromEntries(new FormData(event.target, event.submitter)) })) onSent?.();
  };
}

/** A dialog describes its task from `facts`. */
export function buttons(names, target, facts = {}) {
  const { batchId, phase } = state.head;
  return names.map((button) => {
    const onclick = DIALOGS[button]
      ? () => change({ dialog: { batchId, button, target, facts }, notice: null })
      : () => press(batchId, { button, target, force: phase === "stopped" });
    const key = button === "resume" ? "pause" : button; // One takes the other's place, and its focus.
    const isMain = button === "resume" || button === "retry";
    const props = { key, onclick, class: isMain && "primary", disabled: state.link !== "live", ...busy({ button, target }) };
    return h("button", props, button === "steer" && target === "all" ? "Steer all" : capital(button));
  });
}

export const refusal = ({ error, hint }) => h("div.refusal", { role: "alert" }, h("strong", `Refused: ${error}`), hint && h("p", "Next: ", withCode(hint)));

export function dialog() {
  const close = () => change({ dialog: null, notice: state.notice?.error ? null : state.notice });
  const drawn = (node) => node.open !== Boolean(state.dialog) && (node.open ? node.close() : node.showModal());
  const props = { drawn, oncancel: close, "aria-labelledby": "dialog-title" };
  if (!state.dialog) return h("dialog", props, null);
  const { batchId, button, target } = state.dialog;
  const { title, body, verb = capital(button), request, onSent } = DIALOGS[button](state.dialog, draftKey(batchId, state.dialog));
  const choices = h("footer", h("button", { type: "button", onclick: close }, "Cancel"), h("button.primary", busy(state.dialog), verb));
  const onsubmit = submitting(batchId, { button, target, ...request }, onSent);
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
