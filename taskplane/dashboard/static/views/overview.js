// What is happening now: needs, lanes, the merge queue and the graph.

import { h } from "../dom.js";
import { card, empty, meter, taskLink } from "../parts.js";
import { state } from "../store.js";
import { badge, capital, withCode } from "../format.js";
import { children, decisions } from "./children.js";
import { graph } from "./graph.js";
import { delays, failures, needs, warnings } from "./needs.js";
import { consultations, project } from "./project.js";

const MOST_QUEUED = 8;
const MOST_IDLE_LANES = 8;

function lane(number) {
  const row = state.rows.get(state.head.busyLanes[number]);
  const name = h("span.note", `Lane ${number}`);
  if (!row) return h("li.lane", name, h("span.note", "Idle"));
  const [ticked, total] = row.boxes ?? [];
  const boxes = total && h("div.boxes", h("span.note", `${ticked}/${total} items`), meter(ticked / total));
  const facts = [row.node && `on ${row.node}`, row.status === "running" && row.step, row.contextPercent != null && `context ${row.contextPercent}%`, row.activity];
  const details = [h("p.note", withCode(facts.filter(Boolean).join(" · "))), row.attempt && h("p.note.warning", withCode(capital(row.attempt)))];
  return h("li.lane", name, h("div", h("p.clip", taskLink(row.taskId), " ", row.title), details), boxes);
}

/** It counts the lanes that are listed. Mergers and other roles get lanes past the limit. */
function laneCounts(numbers) {
  const kind = (row) => (!row ? "idle" : ["running", "merging"].includes(row.status) ? "busy" : row.status);
  const groups = Map.groupBy(numbers, (number) => kind(state.rows.get(state.head.busyLanes[number])));
  return [...groups].map(([name, own]) => `${own.length} ${name}`).join(", ");
}

function lanes({ busyLanes, maxLanes, totalTasks }) {
  const busy = Object.keys(busyLanes).map(Number);
  const forWorkers = Array.from({ length: Math.min(maxLanes, totalTasks, MOST_IDLE_LANES) }, (_, n) => n + 1);
  const numbers = [...new Set([...forWorkers, ...busy])].sort((a, b) => a - b);
  return busy.length ? card("Lanes", laneCounts(numbers), h("ul.lines", numbers.map(lane))) : card("Lanes", null, empty("No lane is at work."));
}

function queue({ mergeQueue, checking, orchBranch, runningCheck }) {
  const entry = (id) => {
    const { title, hasConflict, status } = state.rows.get(id);
    const stage = status === "stopped" ? badge(status) : hasConflict ? badge("held", "conflict") : checking.includes(id) ? badge("merging", "checking") : badge("pending", "waiting");
    return h("li.queued", { key: id }, h("p.clip", taskLink(id), " ", title), stage);
  };
  const hidden = mergeQueue.length - MOST_QUEUED;
  const list = h("ol.lines", mergeQueue.slice(0, MOST_QUEUED).map(entry));
  const check = runningCheck && h("p.running-check.note", withCode(capital(runningCheck)));
  return card("Merge queue", h("span.id.clip", orchBranch), check, mergeQueue.length ? list : empty("Nothing waits to land."), hidden > 0 && empty(`And ${hidden} more.`));
}

export function overview() {
  const { head } = state;
  return [needs(), failures(), delays(), project(), children(), decisions(), warnings(), !head.endedAt && (head.totalTasks ? h("div.pair", lanes(head), queue(head)) : !head.atRest && lanes(head)), graph(), consultations()];
}
