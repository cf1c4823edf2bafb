// The server, and what every page knows of it.

export const app = {
  me: null,
  queue: null,
  /** Whether the data on the screen may be out of date. While it is, nothing is drawn as quiet or watching. */
  isOutdated: false,
  /** How far the server's clock is ahead of this computer's. */
  skew: 0,
  heardAt: performance.now(),
  draw() {},
  async refresh() {},
  signedOut() {},
};

const PATIENCE_MS = 20_000;
const LOST_AFTER_MS = 7_000;

export const now = () => Date.now() + app.skew;
export const mayAct = () => app.me.role !== "auditor";
export const unheardMs = () => performance.now() - app.heardAt;
export const isLost = () => unheardMs() > LOST_AFTER_MS;

export function withQuery(path, query = {}) {
  const pairs = Object.entries(query).flatMap(([name, value]) => [value].flat().map((one) => [name, one]));
  const text = new URLSearchParams(pairs.filter(([, value]) => value != null && value !== "")).toString();
  return text ? `${path}?${text}` : path;
}

export const apiUrl = (path, query) => withQuery(`/api/v1/${path}`, query);
export const pageUrl = (page, query) => withQuery(`#/${page}`, query);
export const sitePath = (site, rest = "") => `sites/${encodeURIComponent(site)}${rest}`;

export async function request(url, { method = "GET", body, patient = false } = {}) {
  const json = body?.constructor === Object;
  const reply = await fetch(url, {
    method,
    body: json ? JSON.stringify(body) : body,
    headers: { "x-keelwatch": "1", "content-type": json ? "application/json" : "application/octet-stream" },
    signal: patient ? null : AbortSignal.timeout(PATIENCE_MS),
  }).catch(() => {
    throw new Error("The server cannot be reached.");
  });
  if (reply.ok) return reply;
  if (reply.status === 401 && url.startsWith("/api/")) app.signedOut();
  const errorBody = await reply.json().catch(() => ({}));
  const detail = errorBody.detail ?? `the server answered ${reply.status}`;
  const error = new Error(`${detail[0].toUpperCase()}${detail.slice(1)}.`);
  throw Object.assign(error, { status: reply.status, body: errorBody });
}

export const get = async (path, query, options) => (await request(apiUrl(path, query), options)).json();

export async function send(method, path, body, query) {
  const reply = await request(apiUrl(path, query), { method, body, patient: body instanceof Blob });
  await app.refresh();
  return reply.status === 204 ? null : reply.json();
}
