// Text that the user has typed and not sent. It outlives a closed dialog, Back and a reload.

import { h } from "./dom.js";
import { change } from "./store.js";

const drafts = new Map(JSON.parse(sessionStorage.getItem("drafts")) ?? []);

export const draft = (key) => drafts.get(key);

/** Without a value, the draft is deleted. */
export function saveDraft(key, value) {
  if (value) drafts.set(key, value);
  else drafts.delete(key);
  change();
  sessionStorage.setItem("drafts", JSON.stringify([...drafts]));
}

export const draftKey = (batchId, { button, target }) => `${batchId} ${button} ${target}`;

export function textBox(key, label, props = {}) {
  const oninput = (event) => saveDraft(key, event.target.value);
  return h("textarea", { name: "text", rows: 3, "aria-label": label, placeholder: label, value: draft(key) ?? "", oninput, ...props });
}

/** The comments on a task's diff, by their line. */
export const commentsKey = (batchId, taskId) => `${batchId} comments ${taskId}`;
export const writtenComments = (key) => Object.entries(draft(key) ?? {}).filter(([, comment]) => comment.text.trim());

export function saveComment(key, place, comment) {
  saveDraft(key, Object.fromEntries(Object.entries({ ...draft(key), [place]: comment }).filter(([, each]) => each)));
}
