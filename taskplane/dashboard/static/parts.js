// Pieces that several views use.

import { h } from "./dom.js";
import { href, set, settings } from "./store.js";
import { STATES, badge, verdictTone } from "./format.js";

export const empty = (...words) => h("p.empty", words);
export const taskLink = (id) => h("a.id", { href: href({ task: id }) }, id);
export const more = () => h("button.more", { onclick: () => set({ pages: settings().pages + 1 }) }, "Show more");

/** A consultation lands nothing, and its answer may be a no. */
export function rowBadge({ status, role, verdict }) {
  if (!role || status !== "succeeded") return badge(status);
  return verdict ? badge(verdictTone(verdict), verdict.toLowerCase()) : badge(status, "answered");
}

export function card(title, aside, ...body) {
  return h("section.card", { "aria-label": title }, h("header", h("h2", title), h("div.aside", aside)), body);
}

export function meter(share, tone = "running") {
  return h("div.bar", { "aria-hidden": "true" }, h(`i.${tone}`, { "--share": Math.min(1, share) }));
}

export function tally(counts, total) {
  const parts = Object.keys(STATES).filter((status) => counts[status] && status !== "pending");
  return h("div.bar", { "aria-hidden": "true" }, parts.map((each) => h(`i.${each}`, { "--share": counts[each] / total })));
}

/** A heading that starts with `>` is that of figures, and with `~` of a column that a phone leaves out. */
export function table(headings, rows) {
  const kind = (text) => ({ class: `${text.includes(">") ? "figure" : ""} ${text.includes("~") ? "minor" : ""}` });
  return h(
    "table.list",
    h("thead", h("tr", headings.map((text) => h("th", kind(text), text.replace(/^[>~]+/, ""))))),
    h("tbody", rows.map(([key, ...cells]) => h("tr", { key }, cells.map((cell, n) => h("td", kind(headings[n]), [cell]))))),
  );
}

export function select(label, name, options) {
  const onchange = (event) => set({ [name]: event.target.value });
  const option = ([value, text]) => h("option", { value, selected: value === String(settings()[name]) }, text);
  return h("select", { "aria-label": label, onchange }, options.map(option));
}

export function searchBox(label, name) {
  const oninput = (event) => set({ [name]: event.target.value });
  return h("input", { type: "search", "aria-label": label, placeholder: label, value: settings()[name], oninput });
}

export function tabs(label, entries, current, route) {
  const tab = ([name, text]) => h("a", { href: href(route(name)), "aria-current": name === current && "page" }, text);
  return h("nav.tabs", { "aria-label": label }, Object.entries(entries).map(tab));
}
