// What is happening now: needs, lanes, the merge queue and the graph.

import { h } from "../dom.js";
import { card, empty, meter, taskLink } from "../parts.js";
import { state } from "../store.js";
import { badge, clock } from "../words.js";
import { children, decisions } from "./children.js";
import { graph } from "./graph.js";
import { needs, warnings } from "./needs.js";
import { consultations, project } from "./project.js";

const MOST_QUEUED = 8;

function doing({ call, waitingFor, awaitsNode, step }) {
  if (awaitsNode) return `waits for ${awaitsNode}`;
  if (waitingFor?.cause === "network") return `${waitingFor.agent} has lost the network; the next try is at ${clock(waitingFor.until)}`;
  if (waitingFor?.cause === "outage") return `${waitingFor.agent} gets server errors from its provider; the next try is at ${clock(waitingFor.until)}`;
  if (waitingFor) return `${waitingFor.agent} is rate-limited until ${clock(waitingFor.until)}`;
  const context = call?.contextPercent != null && `context ${call.contextPercent}%`;
  return [call?.role ?? "setup", step, context, call?.action].filter(Boolean).join(" · ");
}

function lane(number) {
  const row = state.rows.get(state.head.busyLanes[number]);
  const name = h("span.note", `Lane ${number}`);
  if (!row) return h("li.lane", name, h("span.note", "Idle"));
  const [ticked, total] = row.boxes ?? [];
  const boxes = total && h("div.boxes", h("span.note", `${ticked}/${total} boxes`), meter(ticked / total));
  return h("li.lane", name, h("div", h("p.clip", taskLink(row.taskId), " ", row.title), h("p.note.clip", row.node && `on ${row.node} · `, doing(row))), boxes);
}

function lanes({ busyLanes, maxLanes, totalTasks }) {
  const busy = Object.keys(busyLanes);
  const numbers = Array.from({ length: Math.max(Math.min(maxLanes, totalTasks, 8), ...busy) }, (_, n) => n + 1);
  // Only workers count against the limit.
  return card("Lanes", busy.length > maxLanes || !totalTasks ? `${busy.length} busy` : `${busy.length} of ${maxLanes} busy`, busy.length ? h("ul.lines", numbers.map(lane)) : empty("No lane is at work."));
}

function queue({ mergeQueue, checking, orchBranch }) {
  const entry = (id) => {
    const { title, hasConflict } = state.rows.get(id);
    const stage = hasConflict ? badge("held", "conflict") : checking.includes(id) ? badge("merging", "checking") : badge("pending", "waiting");
    return h("li.queued", { key: id }, h("p.clip", taskLink(id), " ", title), stage);
  };
  const hidden = mergeQueue.length - MOST_QUEUED;
  const list = h("ol.lines", mergeQueue.slice(0, MOST_QUEUED).map(entry));
  return card("Merge queue", h("span.id.clip", orchBranch), mergeQueue.length ? list : empty("Nothing waits to land."), hidden > 0 && empty(`And ${hidden} more.`));
}

export function overview() {
  const { head } = state;
  return [needs(), project(), children(), decisions(), warnings(), !head.endedAt && (head.totalTasks ? h("div.pair", lanes(head), queue(head)) : !head.atRest && lanes(head)), graph(), consultations()];
}
