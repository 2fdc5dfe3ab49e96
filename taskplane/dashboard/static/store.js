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
  search: "",
  only: "",
  zoom: 1,
  detail: "milestones",
  trailSearch: "",
  pages: 1,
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

/** A link within the batch that is shown, unless it names another. */
export function href(route) {
  const entries = Object.entries({ batch: state.route.batch, ...route }).filter(([, value]) => value);
  return `#${new URLSearchParams(entries)}`;
}
