// This project's batches, newest first.

import { every, resource } from "../api.js";
import { h } from "../dom.js";
import { card, empty, more, table, tally } from "../parts.js";
import { href, settings } from "../store.js";
import { badge, clock, duration, money, resultTone } from "../format.js";

const PAGE = 20;
const TONES = { completed: "succeeded", failed: "failed", paused: "held", stopped: "held" };

function outcome({ phase, engineDied, isWaiting, integratedAt, endedAt, result }) {
  if (engineDied) return badge("failed", "engine died");
  if (isWaiting) return badge("waiting");
  if (result && endedAt && !result.isSuccess) return [badge(resultTone(result), result.state), h("small.below", result.stop ?? result.words, integratedAt && "; integrated")];
  return integratedAt ? badge("succeeded", "integrated") : badge(TONES[phase] ?? "running", phase);
}

function line(record) {
  const { batchId, project, result, counts, totalTasks, startedAt, seconds, usage } = record;
  const link = h("a.id", { href: href({ batch: batchId, view: "overview" }) }, batchId);
  const name = project && h("small.below", `${result.mode === "autopilot" ? "autopilot" : "plan"} ${project}`);
  const landed = totalTasks ? `${counts.succeeded} of ${totalTasks}` : "–";
  return [batchId, [link, name], outcome(record), clock(startedAt), !project && tally(counts, totalTasks), landed, duration(seconds * 1000), money(usage)];
}

export function batches() {
  const found = resource("batches", { limit: PAGE * settings().pages }, every(2000));
  const headings = ["Batch", "State", "~Started", "~", ">Landed", "~>Time", "~>Cost"];
  return card("Batches", "Newest first", found?.batches ? table(headings, found.batches.map(line)) : empty(found?.error ?? "Loading…"), found?.hasMore && more());
}
