// The league page: the leaderboard and the payoff matrix.

import { getJson } from "./api.js";
import {
  buildHref,
  createCard,
  createDiv,
  createElement,
  createLink,
  createParagraph,
  createSelect,
  createSpan,
  createTable,
  formatInteger,
  setChildren,
} from "./dom.js";

/** @import {Leaderboard, Page, Rating} from "./types.js" */

/** @type {Page} */
export async function renderLeaguePage(main, query, signal) {
  /** @type {Leaderboard} */
  const leaderboard = await getJson("leaderboard", query, signal);
  const { scenario, scenarios, games, ratings } = leaderboard;
  const scenarioSelect = createSelect(
    [...new Set([scenario, ...scenarios])].map((name) => [name, name]),
    scenario,
    (name) => (location.hash = buildHref("league", { scenario: name })),
    "Scenario",
  );
  const emptyMessage = createDiv(
    "empty",
    "No rated games yet. ",
    createLink("Play a game", ""),
    " or ",
    createLink("start a match", "tournaments"),
    ".",
  );
  setChildren(
    main,
    createDiv(
      "heading",
      createElement("h1", {}, "League"),
      createSpan("muted", `${formatInteger(games)} games`),
      scenarioSelect,
    ),
    ratings.length
      ? createLeaderboardCards(leaderboard, { scenario })
      : createCard(null, emptyMessage),
  );
}

/** @param {Rating} rating */
const formatInterval = ({ low, high }) => `${formatInteger(low)} to ${formatInteger(high)}`;

/**
 * @param {Leaderboard} leaderboard
 * @param {Record<string, string>} gameFilter The query that selects the leaderboard's games.
 */
export function createLeaderboardCards(leaderboard, gameFilter) {
  const { ratings, scenario, payoff } = leaderboard;
  const minElo = Math.min(...ratings.map(({ low }) => low));
  const maxElo = Math.max(...ratings.map(({ high }) => high));
  /** @param {number} elo */
  const getOffset = (elo) => `${(100 * (elo - minElo)) / (maxElo - minElo || 1)}%`;
  /** @param {Rating} rating */
  const createErrorBar = (rating) =>
    createElement("div", {
      className: "error-bar",
      title: formatInterval(rating),
      css: {
        "--low": getOffset(rating.low),
        "--high": getOffset(rating.high),
        "--estimate": getOffset(rating.elo),
      },
    });
  const rows = ratings.map((rating, index) => [
    createSpan("muted", index + 1),
    [
      createLink(rating.name, "agent", { name: rating.name, scenario }),
      rating.forfeits > 0 && createSpan("tag", `${formatInteger(rating.forfeits)} forfeits`),
    ],
    [createElement("b", {}, formatInteger(rating.elo)), !rating.anchored && "*"],
    createSpan("muted", formatInterval(rating)),
    createErrorBar(rating),
    formatInteger(rating.games),
    rating.score.toFixed(2),
  ]);
  const anchorNote = ratings.every((rating) => rating.anchored)
    ? "Ratings are anchored to the random agent, at 0."
    : "* No chain of games connects these agents to the random agent, so 0 is their group's mean.";
  return [
    createCard(
      "Leaderboard",
      createTable([">", "Agent", ">Elo", ">95% interval", "~", ">~Games", ">~Score"], rows),
      createParagraph("muted", anchorNote),
    ),
    payoff.length > 1 && createCard("Payoff matrix", createPayoffHeatmap(leaderboard, gameFilter)),
  ];
}

/** Map `score` to a diverging color scale: orange at 0, gray at 0.5 and blue at 1.
 * @param {number} score */
function getScoreColor(score) {
  const endColor = score < 0.5 ? "#d55e00" : "#0a84d0";
  return `color-mix(in oklab, ${endColor} ${Math.round(200 * Math.abs(score - 0.5))}%, #343b4c)`;
}

/** @param {Leaderboard} leaderboard @param {Record<string, string>} gameFilter */
function createPayoffHeatmap({ payoff, ratings }, gameFilter) {
  const headerCells = [...payoff.map(({ name }) => name), "Nash share"].map((label) =>
    createElement("th", {}, createSpan("vertical-label", label)),
  );
  const headerRow = createElement("tr", {}, createElement("td", {}), headerCells);
  const rows = payoff.map(({ name, scores, games, nash }) => {
    const cells = payoff.map((opponent, column) => {
      if (!games[column]) return createElement("td", {});
      const props = {
        href: buildHref("games", { agent: name, opponent: opponent.name, ...gameFilter }),
        title: `${name} vs ${opponent.name}: ${formatInteger(games[column])} games`,
        css: { background: getScoreColor(scores[column]) },
      };
      return createElement("td", {}, createElement("a", props, Math.round(100 * scores[column])));
    });
    const nashShare = nash > 0 && `${Math.round(100 * nash)}%`;
    return createElement(
      "tr",
      {},
      createElement("th", {}, name),
      cells,
      createElement("td", { className: "nash" }, nashShare),
    );
  });
  return [
    createDiv("scroll", createElement("table", { className: "heatmap" }, headerRow, rows)),
    createParagraph(
      "muted",
      "The score of each row against each column, in percent. Click a cell to list its games.",
      ratings.length > payoff.length && ` Only the top ${payoff.length} agents are shown.`,
    ),
  ];
}
