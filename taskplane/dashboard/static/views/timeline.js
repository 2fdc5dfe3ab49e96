// Where each lane's time went.

import { h, memo } from "../dom.js";
import { card, empty, meter, select, table } from "../parts.js";
import { batchNow, href, settings, state } from "../store.js";
import { capital, clock, duration } from "../format.js";

const KINDS = { setup: "Setup and commits", wait: "Waiting", checks: "Queue's checks", qa: "QA's checks", trial: "A child's commands", idle: "Idle", rest: "Paused" };
const ROWS = { 0: "Queue", "-1": "QA", "-2": "Paused" };
const ZOOMS = [["1", "Whole batch"], ["4", "Zoom 4×"], ["16", "Zoom 16×"], ["64", "Zoom 64×"]];
const DRAFTERS = ["explorer", "analyst", "planner", "coordinator"];
const JUDGES = ["architect", "critic", "verifier", "test-engineer", "security-auditor", "performance-analyst", "doc-writer", "tester"];
const kindName = (kind) => KINDS[kind] ?? capital(kind.replaceAll("-", " "));
const look = (kind) => (DRAFTERS.includes(kind) ? "drafter" : JUDGES.includes(kind) ? "judge" : kind === "trial" ? "checks" : kind);
const swatch = (kind) => h("span.kind", h(`i.swatch.${look(kind)}`), kindName(kind));

const bar = memo(({ kind, taskId, start }, end, origin, total) => {
  const title = `${taskId ?? { rest: "The batch", qa: "The project" }[kind] ?? "The base"} · ${kindName(kind)} · ${duration(end - start)}`;
  const place = { "--from": (start - origin) / total, "--share": (end - start) / total };
  const isWide = (settings().zoom * (end - start)) / total > 0.05 && !["setup", "rest"].includes(kind);
  return h(`a.span.${look(kind)}`, { ...place, title, tabindex: -1, href: taskId && href({ task: taskId }) }, isWide && h("span", taskId ?? (kind === "qa" ? "checks" : "base")));
});

export function timeline() {
  const { head } = state;
  const [origin, now] = [head.startedAt, batchNow()];
  const spans = state.spans.filter((span) => span.kind !== "rest" || span.start < now);
  if (!spans.length) return card("Timeline", null, empty("Nothing has started yet."));
  // The scale grows in steps, so that few bars move in an update.
  const total = head.atRest ? Math.max(1, now - origin) : 1.05 ** Math.ceil(Math.log(Math.max(5000, now - origin)) / Math.log(1.05));
  const end = (span) => span.end ?? Math.max(now, span.start);
  const length = (some) => some.reduce((sum, span) => sum + end(span) - span.start, 0);
  const lanes = [...Map.groupBy(spans, (span) => span.lane)].sort(([a], [b]) => (b > 0) - (a > 0) || Math.abs(a) - Math.abs(b));
  const awake = now - origin - length(spans.filter((span) => span.kind === "rest")) || 1;
  const sums = [...Map.groupBy(spans, (span) => span.kind)].filter(([kind]) => kind !== "rest").map(([kind, some]) => [kind, length(some)]);
  const isForWorkers = (lane) => lane > 0 && lane <= head.maxLanes;
  sums.push(["idle", lanes.reduce((sum, [lane, own]) => sum + (isForWorkers(lane) ? Math.max(0, awake - length(own)) : 0), 0)]);
  const all = sums.reduce((sum, [, time]) => sum + time, 0) || 1;
  const marks = settings().zoom * (innerWidth < 720 ? 2 : 6);
  const mark = (_, n) => h("span", clock(origin + (total * n) / marks, total / marks < 120000 ? "medium" : "short"));
  const busyShare = (own) => Math.min(1, length(own.filter((span) => span.kind !== "wait")) / awake);
  const use = (lane, own) => (lane < 0 ? duration(length(own)) : `${Math.round(100 * busyShare(own))}% busy`);
  const name = ([lane, own]) => h("div", h("strong", ROWS[lane] ?? `Lane ${lane}`), h("small", use(lane, own)));
  const extra = lanes.some(([lane]) => lane > head.maxLanes) && h("span", `${head.project ? "Consultations, mergers" : "Mergers"} and supervisors get lanes past ${head.maxLanes}.`);
  const track = ([lane, own]) => h("div.track", { key: lane }, own.map((span) => bar(span, end(span), origin, total, settings().zoom)));
  const tracks = h("div.tracks", { "--zoom": settings().zoom, "aria-hidden": "true" }, lanes.map(track), h("div.axis", Array.from({ length: marks }, mark)));
  const line = ([kind, time]) => [kind, swatch(kind), meter(time / all), duration(time), `${Math.round((100 * time) / all)}%`];
  return [
    card("Timeline", select("Zoom", "zoom", ZOOMS), h("div.timeline", h("div.names", lanes.map(name)), h("div.scroll", { tabindex: 0 }, tracks)), h("footer.legend", sums.map(([kind]) => swatch(kind)), extra)),
    card("Where the time went", "In all lanes together, while the batch ran", table(["Activity", "~", ">Time", ">Share"], sums.sort((a, b) => b[1] - a[1]).map(line))),
  ];
}
