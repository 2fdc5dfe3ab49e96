// A task's documents, logs, reviews and patches.

import { h, memo } from "../dom.js";
import { empty } from "../parts.js";
import { badge, capital, clock, verdictTone, withCode } from "../words.js";

const TAGS = new Set("p h1 h2 h3 h4 h5 h6 ul li blockquote pre code em strong s br hr table thead tbody tr th td".split(" "));
const BOXES = { ticked: ["✓", "done"], unticked: ["", "to do"] };
const cut = (which) => h("p.cut", `This is too long to show whole, so only its ${which} is here.`);

function element(node) {
  if (typeof node === "string") return node;
  const [tag, ...children] = node;
  if (tag in BOXES) return h(`span.box.${tag}`, { role: "img", "aria-label": BOXES[tag][1] }, BOXES[tag][0]);
  if (tag === "ol") return h("ol", { start: children[0] }, children.slice(1).map(element));
  return h(TAGS.has(tag) ? tag : "span", children.map(element));
}

export const prose = memo(({ nodes, isCut }) => [h("div.prose", nodes.map(element)), isCut && cut("beginning")]);
const markdown = (missing) => (found) => (found.nodes ? prose(found) : empty(missing));

/** It follows the end, unless the reader has scrolled away from that. */
function log({ text, isCut }) {
  const onscroll = ({ target }) => (target.isLeft = target.scrollHeight - target.scrollTop - target.clientHeight > 30);
  const drawn = (node) => node.isLeft || (node.scrollTop = node.scrollHeight);
  const parts = text.trim().split(/^((?:==|--) .*)$/m).map((part, n) => (n % 2 ? h("strong", part) : part));
  return [isCut && cut("end"), h("pre.log", { tabindex: 0, onscroll, drawn }, parts)];
}

const ran = ({ name, status, how, failedTests }) => h("p.result", badge(status === "passed" ? "succeeded" : "failed", status), " ", withCode(name), ` ${how} ${failedTests.join(", ")}`);

function review({ subject, outcome, verdict, void: isVoid, results = [] }) {
  const finding = ({ severity, architectural, text }) => h("li", h("span.tag", severity.toLowerCase(), architectural && ", architectural"), " ", withCode(text));
  return h(
    "article",
    h("h3", badge(verdictTone(outcome), outcome.toLowerCase()), capital(subject), isVoid && h("span.tag", "before a retry")),
    results.map(ran),
    verdict?.summary && h("p", withCode(verdict.summary)),
    verdict?.findings.length > 0 && h("ul.findings", verdict.findings.map(finding)),
  );
}

function file({ name, added, removed, text }, repo) {
  const path = [repo, name].filter(Boolean).join("/");
  const line = (each) => h("span", { class: { "+": "added", "-": "removed", "@": "hunk" }[each[0]] }, `${each}\n`);
  const body = text == null ? empty("There is no room for this file's lines here.") : h("pre.patch", text.trimEnd().split("\n").map(line));
  return h("details.file", { key: path, open: true }, h("summary", h("span.id", path), h("span.note", ` +${added} −${removed}`)), body);
}

function patch({ repo, files, isCut, problem }) {
  if (problem) return empty(`Git cannot show this change: ${problem}`);
  return h("div", isCut && cut("beginning"), files.map((each) => file(each, repo)));
}

function round({ time, results, logs }) {
  const result = (each) => [ran(each), !logs.length && each.output && log({ text: each.output })];
  return h("article", h("h3", time ? `Merged and checked at ${clock(time, "medium")}` : badge("merging", "checking now")), results.map(result), logs.map(log));
}

const each = (items, view, none) => (items.length ? items.map(view) : empty(none));

const fromNode = (view) => (found) => [found.checkpointFrom && h("p.cut", `As of its latest checkpoint. What is not committed yet is only on the node ${found.checkpointFrom}.`), view(found)];

export const PAPERS = {
  status: fromNode(markdown("There is no STATUS.md yet. It is written when the task starts.")),
  prompt: markdown("Its PROMPT.md cannot be read."),
  matter: markdown("It was given nothing."),
  answer: (found) => (found.verdict ? review({ subject: "", outcome: found.verdict.verdict, ...found }) : markdown("It has given no answer.")(found)),
  transcript: memo((found) => (found.log ? log(found.log) : empty("There is no transcript: the task has not started, or its log was cleaned away."))),
  reviews: memo(({ reviews }) => each(reviews, review, "It has had no review.")),
  diff: memo(fromNode(({ patches }) => each(patches, patch, "It has changed nothing outside its own folder."))),
  checks: memo(({ rounds }) => each(rounds, round, "No check has run on its merge.")),
};
