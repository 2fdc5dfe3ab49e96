// A transcript or the output of checks. It opens at the first failure, or else follows the end.

import { every, resource, url } from "../api.js";
import { h, memo } from "../dom.js";
import { bytes, capital } from "../format.js";
import { empty } from "../parts.js";
import { part, setPart, state } from "../store.js";

const ALL_PAGES = 1e6;
const withHeadings = (text) => text.split(/^((?:==|--) .*)$/m).map((each, n) => (n % 2 ? h("strong", each) : each));

/** When earlier lines are loaded above, the reader keeps their distance from the failure or the end. */
function place(node, found) {
  const failure = node.querySelector("mark");
  const anchor = failure?.offsetTop ?? node.scrollHeight;
  if (!failure && !node.isLeft) node.scrollTop = anchor;
  else if (!node.placed) node.scrollTop = anchor - node.clientHeight / 3;
  else if (found.leftOutBefore < node.placed.leftOutBefore) node.scrollTop += anchor - node.placed.anchor;
  node.placed = { anchor, leftOutBefore: found.leftOutBefore };
}

const lines = memo((found) => {
  const [, failure, rest] = found.after.match(/^(.{0,1000})(.*(?:\n[^]*)?)/);
  const onscroll = ({ target }) => (target.isLeft = target.scrollHeight - target.scrollTop - target.clientHeight > 30);
  return h("pre.log", { tabindex: 0, onscroll, drawn: (node) => place(node, found) }, withHeadings(found.before.trimStart()), failure && h("mark", failure), withHeadings(rest));
});

function download(path, name) {
  Object.assign(document.createElement("a"), { href: url(`${path}/download`), download: name }).click();
}

/** `failureFrom` is the offset from which to look for a failure. */
export function log(name, { failureFrom, isLive, fallback } = {}) {
  const [path, key] = [`batches/${state.head.batchId}/logs/${name}`, `${name} ${failureFrom}`];
  const { pages = 1 } = part(key);
  const found = resource(path, { failureFrom: failureFrom ?? "", pages }, isLive && every(pages > 1 ? 3000 : 500), `${path} ${key}`);
  if (!found) return empty("Loading…");
  if (found.error) return fallback ? h("pre.log", fallback) : empty(`${capital(found.error)}.`);
  const { leftOutBefore, leftOutAfter, canGrow } = found;
  const leftOut = [leftOutBefore && `${bytes(leftOutBefore)} before`, leftOutAfter && `${bytes(leftOutAfter)} after`].filter(Boolean).join(" and ");
  const load = (label, count) => leftOut && canGrow && h("button", { onclick: () => setPart(key, { pages: count }) }, label);
  return [
    lines(found),
    h("div.actions.log-actions", h("span.note", leftOut && `Not shown: ${leftOut} this part.`), load("Load more", pages * 4), load("Load all", ALL_PAGES), h("button", { onclick: () => download(path, name) }, "Download")),
  ];
}
