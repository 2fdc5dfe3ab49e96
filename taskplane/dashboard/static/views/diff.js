// A task's diff. Each file loads when it comes into view, and a line can take a comment.

import { resource } from "../api.js";
import { h, memo } from "../dom.js";
import { commentsKey, draft, saveComment, writtenComments } from "../drafts.js";
import { capital, counted, withCode } from "../format.js";
import { empty, more } from "../parts.js";
import { part, setPart, settings, state } from "../store.js";
import { checkpointNote, prose } from "./documents.js";

const FILES_PER_PAGE = 200;
const FILES_LOADED_AT_ONCE = 10;
const LINES_PER_PAGE = 5000;
const MOST_CONTEXT = 1000;
const SIGNS = { added: "+", removed: "−", context: " " };

const observer = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries) {
      if (isIntersecting) setPart(target.dataset.key, { isSeen: true });
      if (isIntersecting || !target.isConnected) observer.unobserve(target);
    }
  },
  { rootMargin: "800px" },
);

const codeOf = (line) => line.pieces.map(([style, text]) => (style === "mark" ? "" : text)).join("");
/** It includes the code, so that a comment never moves to another line that gets the same number. */
const placeOf = (file, line) => `${file}:${line.new ?? -line.old}:${codeOf(line).slice(0, 80)}`;

function editor(key, place) {
  const comment = draft(key)[place];
  const oninput = (event) => saveComment(key, place, { ...comment, text: event.target.value });
  const label = `Comment on ${comment.file}:${comment.line}`;
  const box = h("textarea", { rows: 2, "aria-label": label, placeholder: "What should change here?", value: comment.text, oninput });
  return h("div.comment", box, h("button.quiet", { onclick: () => saveComment(key, place) }, "Delete"));
}

/** `key` is null if the task takes no comments. `text` is that of the line's comment, after a sign. */
const row = memo((line, file, key, text) => {
  const [place, number] = [placeOf(file, line), line.new ?? line.old];
  const onclick = ({ currentTarget }) => {
    if (!text) saveComment(key, place, { file, line: number, isRemoved: !line.new, code: codeOf(line), text: "" });
    queueMicrotask(() => currentTarget.parentNode.querySelector("textarea").focus());
  };
  const numbers = [h("span", line.old), h("span", line.new)];
  const label = `Comment on ${line.new ? "line" : "removed line"} ${number}`;
  return h(
    `div.diff-line.${line.kind}`,
    { class: line.afterGap && "after-gap" },
    key ? h("button.numbers", { onclick, "aria-label": label, title: label }, numbers) : h("span.numbers", numbers),
    h("code", h("span.change", SIGNS[line.kind]), line.pieces.map(([style, piece]) => (style ? h(`span.syntax-${style}`, piece) : piece))),
    text && editor(key, place),
  );
});

const rows = memo((found, file, key) => {
  const comments = (key && draft(key)) ?? {};
  const textAt = (place) => comments[place] && `:${comments[place].text}`;
  return h("div.diff-lines", found.lines.map((line) => row(line, file, key, textAt(placeOf(file, line)))));
});

function body(path, { id, name, version }, fileKey, key) {
  const { context = 3, limit = LINES_PER_PAGE } = part(fileKey);
  const found = resource(`${path}/diff/file`, { ...id, context, limit }, version, `${path} ${fileKey}`);
  if (!found || found.error) return empty(found?.error ?? "Loading…");
  const ownComments = JSON.stringify(Object.values((key && draft(key)) ?? {}).filter((comment) => comment.file === name));
  const hasContext = context < MOST_CONTEXT && found.lines.some((line) => line.kind === "context");
  const places = key && ownComments !== "[]" && new Set(found.lines.map((line) => placeOf(name, line)));
  const outdated = places ? Object.entries(draft(key)).filter(([place, comment]) => comment.file === name && !places.has(place)) : [];
  return [
    h("div", outdated.map(([place, { line, code }]) => h("div", h("p.file-note", `Your comment on line ${line}, which is no longer shown there: `, h("code", code)), editor(key, place)))),
    found.notes.map((note) => h("p.file-note", withCode(note))),
    found.lines.length + found.notes.length === 0 && h("p.file-note", "No line has changed."),
    rows(found, name, key, ownComments),
    (found.hasMore || hasContext) &&
      h(
        "div.actions.file-actions",
        found.hasMore && h("button", { onclick: () => setPart(fileKey, { limit: limit * 2 }) }, "Show more lines"),
        hasContext && h("button.quiet", { onclick: () => setPart(fileKey, { context: context * 10 }) }, "More context"),
      ),
  ];
}

function file(path, entry, index, key) {
  const { id, name, labels, lines, isGenerated } = entry;
  const fileKey = `${id.repo} ${id.part} ${id.path}`;
  const { open = !isGenerated, isSeen = index < FILES_LOADED_AT_ONCE } = part(fileKey);
  const placeholder = h("p.empty", { "data-key": fileKey, "--lines": Math.min(30, (lines?.[0] ?? 0) + (lines?.[1] ?? 0)), drawn: (node) => observer.observe(node) }, "Loading…");
  return h(
    "details.file",
    { key: fileKey, open, ontoggle: (event) => setPart(fileKey, { open: event.target.open }) },
    h("summary", h("span.id", name), lines && h("span.note", ` +${lines[0]} −${lines[1]}`), labels.map((label) => [" ", h("span.tag", label)])),
    h("div", open && (isSeen ? body(path, entry, fileKey, key) : placeholder)),
  );
}

export function diff({ files, problems, checkpointFrom }, { path, facts, actions }) {
  const key = facts.buttons?.includes("revise") ? commentsKey(state.head.batchId, facts.taskId) : null;
  const count = key ? writtenComments(key).length : 0;
  const total = (side) => files.reduce((sum, each) => sum + (each.lines?.[side] ?? 0), 0);
  const hint = count ? `${counted(count, "comment")} not sent yet; Revise sends them.` : key && "Click a line's number to comment on it.";
  const shown = files.slice(0, FILES_PER_PAGE * settings().pages);
  return [
    facts.summary && h("article", { "aria-label": "Summary" }, h("h3", "The worker's summary"), prose(facts.summary)),
    h("div.diff-bar", h("p", files.length > 0 && h("strong", `${counted(files.length, "file")}, +${total(0)} −${total(1)} `), h("small.below", hint)), h("div.actions", actions)),
    checkpointNote(checkpointFrom),
    problems.map((problem) => empty(withCode(capital(problem)))),
    files.length + problems.length === 0 && empty("It has changed nothing outside its own folder."),
    h("div", shown.map((entry, index) => file(path, entry, index, key))),
    shown.length < files.length && more(),
  ];
}
