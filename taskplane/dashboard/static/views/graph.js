// The tasks by wave, with their dependencies and the critical path. Many tasks are shown as chips.

import { h, memo } from "../dom.js";
import { card, empty, searchBox, select } from "../parts.js";
import { href, settings, state, tasks } from "../store.js";
import { STATES, badge, capital, counted, sign } from "../format.js";
import { drawEdges, markNeighbours } from "./edges.js";

const MOST_CARDS = 60;

const node = memo((row, isCritical, isDense) => {
  const { taskId, title, status, repos, dependencies, pendingReason, buildsOn } = row;
  const waits = pendingReason ? `waits for ${pendingReason}` : buildsOn.length > 0 && `started early, lands after ${buildsOn.join(", ")}`;
  const facts = [STATES[status][1], waits, isCritical && "on the critical path", dependencies.length && `after ${dependencies.join(", ")}`];
  const label = `${taskId} ${title}: ${facts.filter(Boolean).join(", ")}`;
  const props = { key: taskId, href: href({ task: taskId }), "data-id": taskId, title: label, "aria-label": label, class: isCritical && "critical" };
  if (isDense) return h(`a.node.${status}`, props, sign(status), h("span.id", taskId));
  return h(`a.node.${status}`, props, h("span.line", h("span.id", taskId), badge(status)), h("span.clip", title), waits && h("small", capital(waits)), repos.length > 0 && h("small.clip", repos.join(" → ")));
});

/** The arrow keys go to the nearest task in their direction. */
function onkeydown(event) {
  const [dx, dy] = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key] ?? [];
  if (dx === undefined || event.altKey || event.metaKey) return;
  event.preventDefault();
  const from = event.target.getBoundingClientRect();
  const distance = (other) => {
    const to = other.getBoundingClientRect();
    const [x, y] = [to.x - from.x, to.y - from.y];
    return x * dx + y * dy > 8 ? x * dx + y * dy + 3 * Math.abs(x * dy + y * dx) : Infinity;
  };
  const near = [...event.currentTarget.querySelectorAll(".node")].map((each) => [distance(each), each]);
  near.filter(([far]) => far < Infinity).sort(([a], [b]) => a - b)[0]?.[1].focus();
}

export function graph() {
  const [{ head }, { only }, rows] = [state, settings(), tasks()];
  if (!rows.length) return null;
  const [critical, search] = [new Set(head.criticalPath), settings().search.trim().toLowerCase()];
  const isKind = (row) => !only || row.status === only || (only === "critical" && critical.has(row.taskId));
  const shown = rows.filter((row) => isKind(row) && `${row.taskId} ${row.title}`.toLowerCase().includes(search));
  const [isDense, waves] = [shown.length > MOST_CARDS, Map.groupBy(shown, (row) => row.wave)];
  const runsDown = isDense || innerWidth < 720;
  const wave = ([n, own]) =>
    h("div.wave", { key: n }, h("h3", `Wave ${n + 1}`), h("div.nodes", own.map((row) => node(row, critical.has(row.taskId), isDense))));
  const drawn = (element) => (isDense ? markNeighbours(element) : drawEdges(element, runsDown));
  const point = (event) => {
    event.currentTarget.dataset.pointed = event.target.closest(".node")?.dataset.id ?? "";
    drawn(event.currentTarget);
  };
  const kinds = [["", "All states"], ["critical", "Critical path"], ...Object.entries(STATES).map(([each, [, name]]) => [each, name])];
  const props = { class: `${runsDown ? "down" : "across"} ${isDense ? "dense" : ""}`, "--id-length": Math.max(...rows.map((row) => row.taskId.length)), drawn, onkeydown, onpointerover: point, onpointerleave: point, onkeyup: point };
  return card(
    "Tasks",
    [searchBox("Find a task", "search"), select("Show", "only", kinds)],
    shown.length ? h("div.scroll", h("div.graph", props, h("svg", { "aria-hidden": "true", drawn: () => {} }), [...waves].sort(([a], [b]) => a - b).map(wave))) : empty("No task matches."),
    h(
      "footer.legend",
      isDense ? h("span", "The critical path has thick borders. Point at a task to mark its dependencies and dependents.") : [h("span", h("i.stroke.critical"), "Critical path"), h("span", h("i.stroke"), "Dependency")],
      h("span.end", shown.length < rows.length && `${shown.length} of `, counted(rows.length, "task")),
    ),
  );
}
