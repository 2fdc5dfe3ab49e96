// What each button's dialog says and asks.

import { h } from "./dom.js";
import { commentsKey, saveComment, saveDraft, textBox, writtenComments } from "./drafts.js";
import { capital, counted } from "./format.js";
import { state } from "./store.js";

function retry({ target }) {
  const title = `Retry ${target}`;
  const row = state.rows.get(target);
  if (row?.isErrand) return { title, body: h("p", "It is merged again, with what you have fixed.") };
  if (row?.role) return { title, body: h("p", "It is asked again, and the project continues with its answer.") };
  const fresh = h("label.choice", h("input", { type: "checkbox", name: "fresh" }), "Start over, and keep the saved work aside");
  return { title, body: [h("p", "A worker continues from the saved work, with any edits that you have made to the task's folder."), fresh] };
}

function skip({ target }) {
  const isMerge = state.rows.get(target)?.isErrand;
  return { title: `Skip ${target}`, body: h("p", isMerge ? "It is given up, and the branch stays as it is." : "Its work is saved, and the tasks that depend on it run without it.") };
}

function revise({ batchId, target }, key) {
  const ownKey = commentsKey(batchId, target);
  const comments = writtenComments(ownKey);
  const item = ([place, { file, line, code, text }]) =>
    h("li", { key: place }, h("div", h("small", `${file}:${line} `), h("code", code.trim().slice(0, 80)), h("p", text)), h("button.quiet", { type: "button", onclick: () => saveComment(ownKey, place) }, "Delete"));
  return {
    title: `Revise ${target}`,
    verb: comments.length ? `Send ${counted(comments.length, "comment")}` : "Revise",
    body: [
      h("p", "Its worker makes the change, which is reviewed, checked and landed. If that fails, the task stays as it is."),
      comments.length > 0 && h("ul.comments", comments.map(item)),
      textBox(key, "Change", { rows: 4, required: !comments.length, placeholder: comments.length ? "Anything else?" : "What should change?" }),
    ],
    request: { comments: comments.map(([, comment]) => comment) },
    onSent: () => saveDraft(ownKey),
  };
}

function reject({ target, facts: { landedDependents, unlandedDependents } }, key) {
  const list = (ids) => h("ul.dependents", ids.map((id) => h("li", h("span.id", id), " ", state.rows.get(id)?.title)));
  return {
    title: `Reject ${target}`,
    body: [
      h("p", "It comes off the branch. Its work is saved, and a retry redoes it."),
      landedDependents.length > 0 ? h("div", "These landed tasks depend on it, and come off too:", list(landedDependents)) : h("p", "No landed task depends on it."),
      unlandedDependents.length > 0 && h("div", "These are blocked until you retry or skip it:", list(unlandedDependents)),
      textBox(key, "Reason", { rows: 4, required: true, placeholder: "What is wrong with it? Its worker will read this." }),
    ],
  };
}

function steer({ target, facts }, key) {
  return {
    title: target === "all" ? "Steer every task with work left" : `Steer ${target}`,
    verb: "Send",
    body: [facts.delivery && h("p", `${capital(facts.delivery)}.`), textBox(key, "Message", { rows: 4, required: true, placeholder: "What should the worker know?" })],
  };
}

export const DIALOGS = { retry, skip, revise, reject, steer };
