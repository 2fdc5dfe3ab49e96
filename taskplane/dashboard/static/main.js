// The frame of the page, and what makes it draw.

import { connect } from "./api.js";
import { buttons, dialog, toast } from "./buttons.js";
import { h, render } from "./dom.js";
import { afterDrawing, startNavigation } from "./navigation.js";
import { empty, tabs } from "./parts.js";
import { change, changes, state } from "./store.js";
import { batches } from "./views/batches.js";
import { costs } from "./views/costs.js";
import { overview } from "./views/overview.js";
import { files } from "./views/project.js";
import { task } from "./views/task.js";
import { needCount, tiles } from "./views/tiles.js";
import { timeline } from "./views/timeline.js";
import { trail } from "./views/trail.js";
import { capital, withCode } from "./format.js";

const VIEWS = new Map(Object.entries({ overview, timeline, costs, trail, batches, files, task }));
const TABS = { overview: "Overview", timeline: "Timeline", costs: "Costs", trail: "Audit trail", batches: "Batches" };
const LINKS = { connecting: "○ Connecting", live: "● Live", lost: "○ Offline", refused: "○ Offline" };
const THEMES = { auto: "light", light: "dark", dark: "auto" };

function top() {
  const onclick = () => {
    localStorage.setItem("theme", THEMES[state.theme]);
    change({ theme: THEMES[state.theme] });
  };
  return h(
    "header.top",
    h("a.brand", { href: "#" }, h("img", { src: "/static/icon.svg", alt: "" }), "Taskplane"),
    h("span.where", state.project, state.head && h("span.id", state.head.batchId)),
    h(`span.link.${state.link}`, LINKS[state.link]),
    h("button.quiet", { onclick, title: "Change the theme", "aria-label": `Theme: ${state.theme}` }, `◐ ${capital(state.theme)}`),
  );
}

function banner() {
  const alert = (text, ...more) => h("p.banner.held", { role: "alert" }, withCode(text), more);
  const latest = h("a", { href: "#" }, "Go to the latest");
  if (state.link === "refused") return alert("This link is no longer valid. Each start of `taskplane dashboard` prints a new one; open that.");
  if (state.link === "lost") return alert("The dashboard does not answer, so this may be out of date. Reconnecting…");
  if (state.problem) return alert(`${capital(state.problem)}. `, state.route.batch && latest);
  if (state.head?.reach === "beside") return h("p.banner.running", withCode("Commands such as `orch-pause` and `orch-resume` mean another run now, so some buttons are left out. "), h("a", { href: "#" }, "Go to that run"));
  if (state.head?.reach === "past") return h("p.banner.running", state.head.totalTasks ? "This is a past batch, and cannot be changed. " : "This run has ended. ", latest);
  return state.head?.engineDied && alert("The engine has died, so nothing lands. Resume starts another, which takes over the workers.");
}

function content() {
  const { head, route } = state;
  if (head === undefined) return null;
  if (!head) return h("section.card.welcome", h("h1", "No batch has run here yet"), empty(withCode("Start one with `taskplane orch all`, and it appears here.")));
  return [
    h("div", route.view !== "task" && tiles()),
    h("div.toolbar", tabs("Views", head.project ? { ...TABS, files: "Files" } : TABS, route.view, (view) => ({ view })), h("div.actions", buttons(head.buttons, "all"))),
    h("main", { key: `${head.batchId} ${route.view} ${route.task}`, tabindex: -1 }, [(VIEWS.get(route.view) ?? overview)()]),
  ];
}

changes.addEventListener("change", () => {
  document.documentElement.dataset.theme = state.theme;
  const wanted = state.head && needCount() ? `(${needCount()}) ` : "";
  document.title = wanted + [state.route.task, state.project, "Taskplane"].filter(Boolean).join(" · ");
  render(document.getElementById("app"), [top(), banner(), h("div.page", content()), dialog(), toast()]);
  afterDrawing();
});

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || state.dialog || event.target.matches("input, textarea, select")) return;
  if (/^[1-6]$/.test(event.key)) document.querySelector(`.toolbar .tabs a:nth-child(${event.key})`)?.click();
  const search = event.key === "/" && document.querySelector("input[type=search]");
  if (!search) return;
  event.preventDefault();
  search.focus();
});

document.addEventListener("visibilitychange", connect);
addEventListener("resize", () => change());
setInterval(() => !document.hidden && state.head && change(), 500);
startNavigation();
