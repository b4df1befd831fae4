// HTTP and WebSocket client for the arena server.

const POLL_INTERVAL_MS = 1000;

export class ApiError extends Error {
  /** @param {string} message @param {number} status HTTP status, or 0 for a network failure. */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** @param {string} url @param {RequestInit} init @returns {Promise<any>} */
async function fetchJson(url, init) {
  const response = await fetch(url, init).catch((error) => {
    throw init.signal?.aborted
      ? error
      : new ApiError("cannot connect to the arena; check that it is running", 0);
  });
  if (response.status >= 500)
    throw new ApiError("internal server error; see the arena's log", response.status);
  const body = await response.json();
  if (!response.ok) throw new ApiError(body.error, response.status);
  return body;
}

/** @param {string} endpoint @param {Record<string, unknown> | URLSearchParams} parameters
 * @param {AbortSignal} signal */
export function getJson(endpoint, parameters, signal) {
  const entries =
    parameters instanceof URLSearchParams ? [...parameters] : Object.entries(parameters);
  const query = new URLSearchParams(entries.map(([name, value]) => [name, String(value)]));
  return fetchJson(`/api/${endpoint}?${query}`, { signal });
}

/** @param {string} endpoint @param {object} body */
export const postJson = (endpoint, body) =>
  fetchJson(`/api/${endpoint}`, { method: "POST", body: JSON.stringify(body) });

/** Open a WebSocket that closes when `signal` aborts.
 * @param {string} path @param {URLSearchParams} query @param {AbortSignal} signal */
export function openSocket(path, query, signal) {
  const socket = new WebSocket(`${location.origin.replace("http", "ws")}/${path}?${query}`);
  signal.addEventListener("abort", () => socket.close());
  return socket;
}

/** Call `update` immediately and then once a second, until it returns false or `signal` aborts.
 * @param {() => Promise<boolean>} update @param {AbortSignal} signal */
export async function pollWhile(update, signal) {
  while (!signal.aborted && (await update()))
    await new Promise((resolve) => setTimeout(resolve, POLL_INTERVAL_MS));
}
