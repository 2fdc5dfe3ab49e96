// Talking to the server.

import { change, state } from "./store.js";

const token = new URLSearchParams(location.search).get("token") ?? "";
export const url = (path, query = {}) => `/api/${path}?${new URLSearchParams({ ...query, token })}`;
const HIDDEN_MS = 15000;
const KEPT_RESOURCES = 50;
let source, retry;

export function connect() {
  source?.close();
  clearTimeout(retry);
  const own = (source = new EventSource(url("feed", { batch: state.route.batch ?? "" })));
  own.onmessage = (event) => {
    take(JSON.parse(event.data));
    if (!document.hidden) return;
    // A browser opens few connections to one server, so a hidden tab only looks in, for its title.
    own.close();
    retry = setTimeout(connect, HIDDEN_MS);
  };
  own.onerror = async () => {
    own.close();
    // An event source does not say why it failed.
    const reply = await fetch(url("ping")).catch(() => null);
    if (own !== source) return;
    change({ link: reply?.status === 401 ? "refused" : "lost" });
    if (state.link === "lost") retry = setTimeout(connect, 500);
  };
}

function take(news) {
  if (news.problem) return change({ link: "live", problem: news.problem });
  if (news.reset) change({ rows: new Map(), spans: [] });
  for (const row of news.rows) state.rows.set(row.taskId, row);
  Object.assign(state.spans, news.spans).length = news.spanCount;
  change({ link: "live", problem: null, project: news.project, head: news.head, skew: news.now - Date.now() });
}

const resources = new Map();

/** Drop all but the latest answers. The view that is shown may need any number, so call this between two views. */
export function forgetResources() {
  for (const key of [...resources.keys()].slice(0, -KEPT_RESOURCES)) resources.delete(key);
}

/** A version that changes at this interval, for what changes with no event. */
export const every = (milliseconds) => Math.floor(Date.now() / milliseconds);

/** What the server last said of `path`, or `{error}`. It is asked again whenever `query` or `version` changes. */
export function resource(path, query, version, key = path) {
  const own = resources.get(key) ?? {};
  resources.delete(key);
  resources.set(key, own);
  const wanted = JSON.stringify([query, version]);
  if (own.version !== wanted && !own.isLoading && state.link === "live") load(own, url(path, query), wanted);
  return own.data;
}

async function load(own, address, version) {
  Object.assign(own, { isLoading: true, version });
  try {
    const reply = await fetch(address, { headers: own.tag ? { "If-None-Match": own.tag } : {} });
    if (reply.status !== 304) Object.assign(own, { data: await reply.json(), tag: reply.headers.get("ETag") });
    own.isLoading = false;
    change();
  } catch {
    await new Promise((resolve) => setTimeout(resolve, 1000));
    Object.assign(own, { isLoading: false, version: null });
    change();
  }
}

/** Resolves to `{lines}`, or to `{error, hint}`. */
export async function post(batchId, press) {
  try {
    const reply = await fetch(url(`batches/${batchId}/press`), { method: "POST", body: JSON.stringify(press) });
    return await reply.json();
  } catch {
    return { error: "the dashboard did not answer", hint: "see `taskplane orch-status` before you try again" };
  }
}
