// Moving between views, and returning to the place at which the user left one.

import { connect, forgetResources } from "./api.js";
import { change, href, readRoute, settings, state } from "./store.js";

let wantedScroll = null;

/** Call this after each drawing. The view may need several to load enough of itself. */
export function afterDrawing() {
  if (state.route.task && !state.route.batch && state.head) location.replace(href(state.route));
  if (wantedScroll === null || !state.head) return;
  scrollTo(0, wantedScroll);
  if (Math.abs(scrollY - wantedScroll) < 2) wantedScroll = null;
}

function navigate() {
  const [before, route] = [state.route, readRoute()];
  settings().scroll = scrollY;
  const staysInBatch = (route.batch ?? state.head?.currentId) === state.head?.batchId;
  change({ route, dialog: null, head: staysInBatch ? state.head : undefined });
  forgetResources();
  if (route.batch !== before.batch) connect();
  const isElsewhere = route.task !== before.task || !staysInBatch;
  wantedScroll = settings().scroll ?? (isElsewhere ? 0 : null);
  if (isElsewhere) queueMicrotask(() => document.querySelector("main")?.focus({ preventScroll: true }));
}

export function startNavigation() {
  history.scrollRestoration = "manual";
  addEventListener("hashchange", navigate);
  for (const type of ["wheel", "touchstart", "pointerdown", "keydown"]) addEventListener(type, () => (wantedScroll = null), { passive: true });
  change({ route: readRoute() });
  connect();
}
