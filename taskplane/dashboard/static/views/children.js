// A project in a workspace: where each child's work is, and what was decided without the operator.

import { h } from "../dom.js";
import { card, table, taskLink } from "../parts.js";
import { state } from "../store.js";
import { badge, capital, counted, withCode } from "../format.js";

const TONES = { staged: "succeeded", drafted: "succeeded", undelivered: "failed", tidied: "skipped" };

function child({ name, taskIds, outcome, test, branch, worktree, url, error, remarks }) {
  const draft = url?.startsWith("https://") ? h("a", { href: url, rel: "noreferrer" }, url) : url;
  const notes = [worktree && ["Staged in ", h("code", worktree)], draft, ...[error, ...remarks].map((each) => each && withCode(capital(each)))];
  return [
    name,
    [h("strong", name), h("small.below", taskIds.map((id) => [taskLink(id), " "]))],
    [badge(TONES[outcome] ?? outcome, TONES[outcome] && outcome), test && h("small.below", `Test: ${test.toLowerCase()}`)],
    [branch && h("span.id", branch), notes.filter(Boolean).map((each) => h("small.below.how", [each]))],
  ];
}

export function children() {
  const { project, review } = state.head;
  if (!project?.children.length) return null;
  return card("Children", null, table(["Child", "Outcome", "Its work"], project.children.map(child)), review && h("footer.legend", h("p", withCode(capital(review)))));
}

export function decisions() {
  const { assumptions = [], contractChanges = [] } = state.head.project ?? {};
  const note = (lead, words) => words && h("small.below", lead, withCode(words));
  const assumption = ({ asker, question, answer, reason }) => h("li", withCode(answer), note(`${asker} asked: `, question), note("Why: ", reason));
  const change = ({ name, version, summary }) => h("li", h("strong", name), `, to version ${version}: `, withCode(summary));
  return [
    assumptions.length > 0 && card("Assumptions", `${counted(assumptions.length, "decision")} made without you`, h("ul.lines.notes", assumptions.map(assumption))),
    contractChanges.length > 0 && card("Contract changes", null, h("ul.lines.notes", contractChanges.map(change))),
  ];
}
