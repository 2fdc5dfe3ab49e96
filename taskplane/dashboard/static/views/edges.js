// The graph's lines, drawn between the tasks wherever the browser has laid them out.

import { h, render } from "../dom.js";
import { state } from "../store.js";

function edges(boxes, pointed) {
  const path = state.head.criticalPath;
  const found = new Map();
  for (const id of boxes.keys()) {
    for (const other of state.rows.get(id).dependencies) {
      const isPointed = pointed === id || pointed === other;
      found.set(`${other} ${id}`, isPointed ? "pointed" : "plain");
    }
  }
  path.slice(1).forEach((id, n) => {
    found.delete(`${path[n]} ${id}`); // It is drawn last, and so on top.
    found.set(`${path[n]} ${id}`, state.rows.get(id).dependencies.includes(path[n]) ? "critical" : "critical turn");
  });
  return [...found].map(([ends, kind]) => [...ends.split(" ").map((id) => boxes.get(id)), kind]).filter(([a, b]) => a && b);
}

const curve = ([x, y], [u, v]) => `C${(x + u) / 2},${y} ${(x + u) / 2},${v} ${u},${v}`;

/** It goes round the tasks in between, or it would seem to end at one. */
function across(from, to, boxes) {
  let at = [from.x + from.width, from.y + from.height / 2];
  let line = `M${at}`;
  const end = [to.x - 1, to.y + to.height / 2];
  const between = [...boxes.values()].filter((box) => box.x > from.x && box.x < to.x);
  for (const [x, column] of Map.groupBy(between, (box) => box.x)) {
    const hit = column.find((box) => at[1] > box.y - 5 && at[1] < box.y + box.height + 5);
    const y = !hit ? at[1] : at[1] <= hit.y + hit.height / 2 ? hit.y - 7 : hit.y + hit.height + 7;
    line += `${curve(at, [x, y])}h${column[0].width}`;
    at = [x + column[0].width, y];
  }
  return `${line}${curve(at, end)}m-5,-4l5,4l-5,4`;
}

/** The tasks are in one column, so it runs down the margin beside them: the longer, the further out. */
function down(from, to) {
  const [x, y, v] = [from.x, from.y + from.height * 0.7, to.y + to.height * 0.3];
  const reach = Math.min(x - 6, 12 + Math.abs(v - y) / 25);
  return `M${x},${y}h${8 - reach}q-8,0 -8,8V${v - 8}q0,8 8,8H${x - 1}m-5,-4l5,4l-5,4`;
}

export function drawEdges(graph, runsDown) {
  const box = (node) => ({ x: node.offsetLeft, y: node.offsetTop, width: node.offsetWidth, height: node.offsetHeight });
  const boxes = new Map([...graph.querySelectorAll(".node")].map((node) => [node.dataset.id, box(node)]));
  const line = ([from, to, kind]) => h("path", { class: kind, d: (runsDown ? down : across)(from, to, boxes) });
  render(graph.querySelector("svg"), edges(boxes, graph.dataset.pointed).map(line));
}

/** Among many small tasks, a line would pass behind unrelated ones. */
export function markNeighbours(graph) {
  const pointed = state.rows.get(graph.dataset.pointed);
  render(graph.querySelector("svg"), []);
  for (const node of graph.querySelectorAll(".node")) {
    const { taskId, dependencies = [] } = state.rows.get(node.dataset.id) ?? {};
    node.toggleAttribute("data-related", Boolean(pointed) && (pointed.dependencies.includes(taskId) || dependencies.includes(pointed.taskId)));
  }
}
