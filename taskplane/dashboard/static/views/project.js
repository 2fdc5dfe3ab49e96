// A project: its phases, the roles that it has consulted, and its files.

import { every, resource } from "../api.js";
import { h } from "../dom.js";
import { card, empty, more, rowBadge, table, tabs, taskLink } from "../parts.js";
import { href, settings, state } from "../store.js";
import { badge, capital, counted, money, phaseName, resultTone, withCode } from "../format.js";
import { prose } from "./documents.js";

const PAGE = 30;
const TONES = { passed: "succeeded", partial: "held", stopped: "failed", skipped: "skipped", waiting: "pending" };
const MODES = { autopilot: "Autopilot", auto: "Planning", interview: "Planning by interview", direct: "Direct planning", consensus: "Planning by consensus", review: "Review of a plan" };
const EXECUTIONS = { ralph: "One lane (ralph)", team: "Parallel lanes (team)" };

/** In the place of the tasks' bar, which is all green where QA or validation has stopped the project. */
export function phaseBar({ phases }) {
  const part = ({ state: own }) => h("i", { class: own !== "waiting" && (TONES[own] ?? "running"), "--share": 1 / phases.length });
  return h("div.bar", { "aria-hidden": "true" }, phases.map(part));
}

function phaseBadge(own, { result, atRest, engineDied, endedAt }) {
  if (own === "waiting" && endedAt) return badge("pending", "not reached");
  if (own !== "current") return badge(TONES[own], own);
  if (result.state === "cancelled" || endedAt) return badge("held", result.state);
  return atRest || engineDied ? badge("held", "on hold") : badge("running", "under way");
}

export function project() {
  const { head } = state;
  if (!head.project) return null;
  const { slug, idea, mode, phases, execution, reentries, publishedTaskIds, handedTo, details, openFindings } = head.project;
  const findings = openFindings.map(({ role, finding }) => `Open ${finding.severity} finding of the ${role}: ${finding.text}`);
  const phase = ({ name, state: own, outcome }) =>
    h("li", { key: name, "aria-current": own === "current" && "step" }, h("h3", capital(phaseName(name))), phaseBadge(own, head), outcome && h("p.note", withCode(capital(outcome))));
  const facts = [
    MODES[mode],
    EXECUTIONS[execution],
    reentries > 0 && (reentries === 1 ? "1 re-entry" : `${reentries} re-entries`),
    publishedTaskIds.length > 0 && `Wrote ${publishedTaskIds.join(", ")}`,
    handedTo && h("a", { href: href({ batch: handedTo }) }, `Run by ${handedTo}`),
  ];
  return card(
    `Project ${slug}`,
    head.result.state !== "unfinished" && h(`strong.result.${resultTone(head.result)}`, capital(head.result.words)),
    h("p.idea", idea),
    findings.length > 0 && h("ul.lines.notes", findings.map((line) => h("li", withCode(line)))),
    h("ol.phases", phases.map(phase)),
    details.length > 0 && h("ul.lines.notes", details.map((line) => h("li", withCode(line)))),
    h("footer.legend", facts.filter(Boolean).map((each) => h("span", [each]))),
  );
}

export function consultations() {
  const all = [...state.rows.values()].filter((row) => row.role).reverse();
  if (!all.length) return null;
  const shown = all.slice(0, PAGE * settings().pages);
  const line = (row) => [row.taskId, taskLink(row.taskId), row.title, [rowBadge(row), " ", h("span.note", row.verdict ? row.gist.slice(row.verdict.length + 2) : row.gist)], row.usage.calls > 0 && money(row.usage)];
  return card("Consultations", `${counted(all.length, "consultation")}, newest first`, table(["Who", "~Asked to", "Answer", "~>Cost"], shown.map(line)), shown.length < all.length && more());
}

export function files() {
  const { head, route } = state;
  // The operator edits them with no event.
  const found = resource(`batches/${head.batchId}/files`, {}, [head.seq, every(2000)]);
  const names = Object.keys(found?.files ?? {});
  if (!names.length) return h("section.card", empty(found ? (found.error ?? "The project has no file yet.") : "Loading…"));
  const name = names.includes(route.tab) ? route.tab : names.at(-1);
  const later = head.laterRunId && h("p.cut", "These are the project's files as they are now, and may come from ", h("a", { href: href({ batch: head.laterRunId }) }, "a later run"), ".");
  return [
    tabs("Files of the project", Object.fromEntries(names.map((each) => [each, each])), name, (tab) => ({ view: "files", tab })),
    h("section.card.paper", { key: name, "aria-label": name }, [later, prose(found.files[name])]),
  ];
}
