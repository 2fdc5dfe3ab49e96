// All that the page knows. Whoever changes it calls `change`, and the page is drawn again.

export const state = {
  link: "connecting", // Or live, lost or refused.
  problem: null,
  project: "",
  head: undefined, // Null if no batch has run.
  rows: new Map(),
  spans: [],
  skew: 0,
  route: {},
  dialog: null,
  pressing: new Set(),
  notice: null,
  theme: localStorage.getItem("theme") ?? "auto",
};

export const changes = new EventTarget();
let isDue = false;

export function change(values = {}) {
  Object.assign(state, values);
  if (isDue) return;
  isDue = true;
  queueMicrotask(() => {
    isDue = false;
    changes.dispatchEvent(new Event("change"));
  });
}

const views = new Map();

/** What the user has set in the view that is shown. Each view of each batch has its own, which Back returns to. */
export function settings() {
  const { view, task, tab } = state.route;
  const key = [state.route.batch ?? state.head?.batchId, view, task, tab].join(" ");
  if (!views.has(key)) views.set(key, { search: "", only: "", zoom: 1, detail: "milestones", pages: 1, parts: new Map() });
  return views.get(key);
}

export function set(values) {
  Object.assign(settings(), values);
  change();
}

/** The settings of one part of the view, such as a file or a log. */
export const part = (name) => settings().parts.get(name) ?? {};

export function setPart(name, values) {
  settings().parts.set(name, { ...part(name), ...values });
  change();
}

export const isMoving = () => Boolean(state.head?.enginePid) && !state.head.atRest;

/** The rows without the consultations and the errands. */
export const tasks = () => [...state.rows.values()].filter((row) => !row.role && !row.isErrand);

/** The present while the batch moves, and else its last moment. */
export function batchNow() {
  return isMoving() && state.link === "live" ? Date.now() + state.skew : (state.head.endedAt ?? state.head.updatedAt);
}

export function readRoute() {
  const route = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  return { view: route.task ? "task" : "overview", ...route };
}

/** A link within the batch that is shown, unless it names another. It still leads there after the next batch starts. */
export function href(route) {
  const entries = Object.entries({ batch: state.head?.batchId, ...route }).filter(([, value]) => value);
  return `#${new URLSearchParams(entries)}`;
}
