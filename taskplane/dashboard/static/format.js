// Figures and states in words. Each state has a sign and a name, so that colour only repeats them.

import { h } from "./dom.js";

export const STATES = {
  succeeded: ["✓", "landed"],
  merging: ["⇢", "merging"],
  running: ["▸", "running"],
  waiting: ["◷", "waiting"],
  orphaned: ["■", "orphaned"],
  stopped: ["■", "stopped"],
  held: ["!", "held"],
  failed: ["✕", "failed"],
  blocked: ["⊘", "blocked"],
  skipped: ["–", "skipped"],
  pending: ["○", "pending"],
};

export const verdictTone = (verdict) => ({ APPROVE: "succeeded", REVISE: "held" })[verdict] ?? "failed";
export const sign = (status) => h(`span.sign.${status}`, { "aria-hidden": "true" }, STATES[status][0]);
export const badge = (status, name = STATES[status][1]) => h(`span.badge.${status}`, sign(status), name);
export const phaseName = (stage) => (stage === "qa" ? "QA" : stage);
export const resultTone = ({ isSuccess, stop }) => (isSuccess ? "succeeded" : stop ? "failed" : "held");
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const dollars = (amount) => (amount > 0 && amount < 0.005 ? "under $0.01" : `$${amount.toFixed(2)}`);
export const tokens = (count) => (count == null ? "–" : count.toLocaleString("en", { notation: "compact" }));

export function money({ costUsd, unpricedCalls }) {
  if (costUsd == null) return "unknown";
  return unpricedCalls ? `$${costUsd.toFixed(2)} or more` : dollars(costUsd);
}

export function duration(milliseconds) {
  const seconds = Math.round(Math.max(0, milliseconds) / 1000);
  if (seconds < 60) return `${seconds} s`;
  const minutes = Math.round(seconds / 60);
  return minutes < 60 ? `${minutes} min` : `${Math.floor(minutes / 60)} h ${String(minutes % 60).padStart(2, "0")} min`;
}

/** With the day, unless that is today. */
export function clock(time, timeStyle = "short") {
  const date = new Date(time);
  const day = date.toDateString() === new Date().toDateString() ? {} : { dateStyle: "medium" };
  return date.toLocaleString([], { ...day, timeStyle });
}

export const bytes = (count) => (count < 1e6 ? `${Math.ceil(count / 1e3)} kB` : `${(count / 1e6).toFixed(1)} MB`);

/** Show what is between a pair of backticks as code. */
export const withCode = (text) => text.split(/(?<!`)`([^`\n]+)`(?!`)/).map((part, n) => (n % 2 ? h("code", part) : part));
