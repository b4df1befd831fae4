// A seat key is the secret in a player's link, which grants control of one seat (player slot).
// The keys are saved in local storage, so that a player can rejoin a game after closing its tab.

const MAX_SAVED_KEYS = 20;

/** @returns {[gameId: string, seatKey: string][]} The saved keys, newest first. */
const loadSeatKeys = () => JSON.parse(localStorage.getItem("seats") ?? "[]");

/** @param {URLSearchParams} query The game page's query, with `id` and optionally `key`. */
export function saveSeatKey(query) {
  const [gameId, seatKey] = [query.get("id"), query.get("key")];
  if (!seatKey) return;
  const otherEntries = loadSeatKeys().filter(([savedId]) => savedId !== gameId);
  const entries = [[gameId, seatKey], ...otherEntries].slice(0, MAX_SAVED_KEYS);
  localStorage.setItem("seats", JSON.stringify(entries));
}

/** @param {string} gameId */
export const findSeatKey = (gameId) => new Map(loadSeatKeys()).get(gameId);
