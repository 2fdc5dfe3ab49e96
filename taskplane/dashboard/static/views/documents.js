// Markdown, which the server has parsed into a tree of elements.

import { h, memo } from "../dom.js";
import { empty } from "../parts.js";

const TAGS = new Set("p h1 h2 h3 h4 h5 h6 ul li blockquote pre code em strong s br hr table thead tbody tr th td".split(" "));
const BOXES = { ticked: ["✓", "done"], unticked: ["", "to do"] };

function element(node) {
  if (typeof node === "string") return node;
  const [tag, ...children] = node;
  if (tag in BOXES) return h(`span.box.${tag}`, { role: "img", "aria-label": BOXES[tag][1] }, BOXES[tag][0]);
  if (tag === "ol") return h("ol", { start: children[0] }, children.slice(1).map(element));
  return h(TAGS.has(tag) ? tag : "span", children.map(element));
}

export const prose = memo(({ nodes, isCut }) => [h("div.prose", nodes.map(element)), isCut && h("p.cut", "This is too long to show whole, so only its beginning is here.")]);
export const proseOr = (found, missing) => (found.nodes ? prose(found) : empty(missing));
export const checkpointNote = (node) => node && h("p.cut", `As of its latest checkpoint. What is not committed yet is only on the node ${node}.`);
