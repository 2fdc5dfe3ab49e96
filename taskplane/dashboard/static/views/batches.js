// This project's batches, newest first.

import { resource } from "../api.js";
import { h } from "../dom.js";
import { card, empty, more, table, tally } from "../parts.js";
import { href, state } from "../store.js";
import { badge, clock, duration, money } from "../words.js";

const PAGE = 20;
const TONES = { completed: "succeeded", failed: "failed", paused: "held", stopped: "held" };

function line({ batchId, phase, engineDied, integratedAt, counts, totalTasks, startedAt, seconds, usage }, place) {
  const link = h("a.id", { href: href({ batch: place > 0 && batchId, view: "overview" }) }, batchId);
  const outcome = engineDied ? badge("failed", "engine died") : integratedAt ? badge("succeeded", "integrated") : badge(TONES[phase] ?? "running", phase);
  const landed = `${counts.succeeded} of ${totalTasks}`;
  return [batchId, link, outcome, clock(startedAt), tally(counts, totalTasks), landed, duration(seconds * 1000), money(usage)];
}

export function batches() {
  // Each answer replays several batches, so it is asked for only when a task or the batch ends.
  const { batchId, phase, succeededTasks, failedTasks, engineDied, integratedAt } = state.head;
  const found = resource("batches", { limit: PAGE * state.pages }, [batchId, phase, succeededTasks, failedTasks, engineDied, integratedAt]);
  const headings = ["Batch", "State", "~Started", "~", ">Landed", "~>Time", "~>Cost"];
  return card("Batches", "Newest first", found?.batches ? table(headings, found.batches.map(line)) : empty(found?.error ?? "Loading…"), found?.hasMore && more());
}
