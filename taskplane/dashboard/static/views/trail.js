// What happened, and who chose it.

import { resource } from "../api.js";
import { h } from "../dom.js";
import { card, empty, more, searchBox, select, table, taskLink } from "../parts.js";
import { settings, state } from "../store.js";
import { clock, withCode } from "../format.js";

const PAGE = 100;
const DETAILS = [["milestones", "Milestones"], ["decisions", "Decisions"], ["everything", "Everything"]];

function line({ number, time, taskId, by, words }) {
  const what = taskId && words.startsWith(taskId) ? [taskLink(taskId), withCode(words.slice(taskId.length))] : withCode(words);
  return [number, h("time", clock(time, "medium")), what, by && h("span.tag", by)];
}

export function trail(task = "") {
  const query = { task, detail: settings().detail, search: settings().search, limit: PAGE * settings().pages };
  const found = resource(`batches/${state.head.batchId}/trail`, query, state.head.seq, `trail ${state.head.batchId} ${task}`);
  const body = found?.entries?.length ? table(["Time", "What happened", "~>Decided by"], found.entries.map(line)) : empty(found ? (found.error ?? "No event matches.") : "Loading…");
  return card("Audit trail", [searchBox("Find an event", "search"), select("Detail", "detail", DETAILS)], body, found?.hasMore && more());
}
