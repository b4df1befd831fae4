// The spectator pages: running games, stored games, a replay, and a streamed tournament game.

import { getJson, openSocket, pollWhile } from "./api.js";
import { formatGameTime, rules } from "./assets.js";
import {
  capitalize,
  createButton,
  createCard,
  createDiv,
  createElement,
  createLink,
  createSpan,
  createTable,
  formatTimestamp,
  renderIfChanged,
  setChildren,
} from "./dom.js";
import { createDialog, createUnavailableOverlay } from "./overlay.js";
import { PlaybackView } from "./playback.js";
import { findSeatKey } from "./seat-keys.js";
import { createProgressBar } from "./tournaments.js";

/** @import {GameSummary, LiveGameSummary, Page, ReplayData, TournamentReport} from "./types.js" */

const createBackButton = () =>
  createButton(
    "‹ Back",
    () => (history.length > 1 ? history.back() : (location.hash = "#/watch")),
    "back",
  );

/** @param {LiveGameSummary} game @param {boolean} canWatchFog */
function createLiveGameRow({ id, names, scenario, state, tick, fog }, canWatchFog) {
  const key = findSeatKey(id);
  return [
    names.join(" vs "),
    scenario,
    `${capitalize(state)}, ${formatGameTime(tick)}`,
    key
      ? createLink("Rejoin", "game", { id, key }, "button primary")
      : (canWatchFog || !fog) && createLink("Watch", "game", { id }, "button"),
  ];
}

/** @param {TournamentReport} report */
const createTournamentRow = (report) => [
  createLink(report.name, "tournament", { name: report.name }),
  report.scenario,
  createProgressBar(report),
  createLink("Watch", "spectate", { name: report.name }, "button"),
];

/** @param {GameSummary} game */
function createStoredGameRow(game) {
  const agentLinks = game.seats.map(({ agent, outcome }) =>
    createLink(agent, "agent", { name: agent }, outcome === "won" ? "winner" : ""),
  );
  return [
    createSpan("seats", agentLinks),
    game.text,
    game.scenario,
    formatGameTime(game.steps * rules.ticksPerStep),
    formatTimestamp(game.played_at),
    createLink("Replay", "replay", { id: game.id }, "button"),
  ];
}

/** @type {Page} */
export async function renderWatchPage(main, _, signal) {
  const runningList = createDiv("");
  setChildren(
    main,
    createElement("h1", {}, "Watch"),
    createCard("In progress", runningList),
    createCard("Stored games", await loadGameList({}, signal)),
  );
  await pollWhile(async () => {
    /** @type {{games: LiveGameSummary[], tournaments: TournamentReport[], is_admin: boolean}} */
    const { games, tournaments, is_admin: isAdmin } = await getJson("running", {}, signal);
    const rows = [
      ...games.map((game) => createLiveGameRow(game, isAdmin)),
      ...tournaments.map(createTournamentRow),
    ];
    renderIfChanged(runningList, [games, tournaments], () =>
      rows.length
        ? createTable(["Game", "~Scenario", "", ">"], rows)
        : createDiv(
            "empty",
            "No games are in progress. ",
            createLink("Start a game", ""),
            " or ",
            createLink("a match", "tournaments"),
            ".",
          ),
    );
    return true;
  }, signal);
}

/** Return a paginated table of the stored games that match `gameFilter`, newest first.
 * @param {Record<string, string>} gameFilter @param {AbortSignal} signal */
export async function loadGameList(gameFilter, signal) {
  const list = createDiv("");
  /** @type {GameSummary[]} */
  const games = [];
  const loadNextPage = async () => {
    /** @type {{games: GameSummary[], has_more: boolean}} */
    const page = await getJson("games", { ...gameFilter, before: games.at(-1)?.id ?? 0 }, signal);
    games.push(...page.games);
    const headings = ["Seats", "~Result", "~Scenario", ">Length", ">~Played", ">"];
    setChildren(
      list,
      games.length
        ? createTable(headings, games.map(createStoredGameRow))
        : createDiv("empty", "No stored games yet."),
      page.has_more && createButton("Older games", loadNextPage),
    );
  };
  await loadNextPage();
  return list;
}

/** @type {Page} */
export async function renderGameListPage(main, query, signal) {
  const gameFilter = Object.fromEntries(query);
  const { agent, opponent, tournament } = gameFilter;
  const title = [agent, opponent].filter(Boolean).join(" vs ") || tournament || "Games";
  setChildren(
    main,
    createElement("h1", {}, title),
    createCard(null, await loadGameList(gameFilter, signal)),
  );
}

/** @type {Page} */
export async function renderReplayPage(main, query, signal) {
  /** @type {ReplayData} */
  const replay = await getJson("replay", query, signal);
  const view = new PlaybackView(main, replay.game_info, createBackButton(), signal);
  view.appendFrames(replay.frames);
  view.title = replay.result;
  // Policy outputs are optional, so a failed request does not interrupt playback.
  view.policyOutputs = await getJson("policy-outputs", query, signal).catch(() => ({}));
}

/** @type {Page} */
export async function renderSpectatePage(main, query, signal) {
  /** @type {PlaybackView | undefined} */
  let view;
  const socket = openSocket("watch", query, signal);
  setChildren(main, createDiv("overlay", createDialog("Waiting for a game…", createBackButton())));
  socket.onclose = () => {
    if (view) view.isStreaming = false;
  };
  socket.onmessage = ({ data }) => {
    const { close_reason: error, game_info: gameInfo, frame } = JSON.parse(data);
    if (error && !view) setChildren(main, createUnavailableOverlay(error, createBackButton()));
    if (gameInfo) {
      view = new PlaybackView(main, gameInfo, createBackButton(), signal);
      view.isStreaming = true;
      view.title = `Tournament ${query.get("name")}`;
    }
    if (frame) view?.appendFrames([frame]);
  };
}
