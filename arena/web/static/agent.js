// The agent page: rating history, lineage, faults and games.

import { getJson } from "./api.js";
import {
  buildHref,
  capitalize,
  createCard,
  createDiv,
  createElement,
  createLink,
  createParagraph,
  createSelect,
  createSpan,
  createTable,
  formatInteger,
  formatTimestamp,
  setChildren,
} from "./dom.js";
import { loadGameList } from "./watch.js";

/** @import {AgentVersion, Page} from "./types.js" */
/** @typedef {{game_count: number, played_at: number, elo: number, low: number,
 *   high: number}} RatingPoint */
/** @typedef {{tournament_name: string, fault: string, forfeit_count: number,
 *   withdrawn: boolean}} Fault */
/** @typedef {{agent: AgentVersion, scenario: string, scenarios: string[],
 *   ancestors: AgentVersion[], children: AgentVersion[], history: RatingPoint[],
 *   faults: Fault[]}} AgentDetails */

const CHART_WIDTH = 560;
const CHART_HEIGHT = 240;
const CHART_MARGIN = { top: 10, right: 10, bottom: 28, left: 52 };
const GRID_INTERVALS_ELO = [10, 25, 50, 100, 200, 500, 1000];

/** @param {string} tag @param {Record<string, string | number>} attributes
 * @param {(Node | string)[]} children */
function createSvgElement(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}

/** Plot Elo and its confidence interval against games played. @param {RatingPoint[]} history */
function createRatingChart(history) {
  const { top, right, bottom, left } = CHART_MARGIN;
  // The first point has the widest interval, and would dominate the y axis.
  const points = history.slice(history.length > 4 ? 1 : 0);
  const minElo = Math.min(...points.map(({ low }) => low));
  const maxElo = Math.max(...points.map(({ high }) => high));
  const [first, last] = [points[0], points[points.length - 1]];
  const gameRange = last.game_count - first.game_count || 1;
  /** @param {RatingPoint} point @param {number} elo */
  const getCoordinates = (point, elo) => [
    left + ((CHART_WIDTH - left - right) * (point.game_count - first.game_count)) / gameRange,
    top + ((CHART_HEIGHT - bottom - top) * (maxElo - elo)) / (maxElo - minElo || 1),
  ];
  const linePoints = points.map((point) => getCoordinates(point, point.elo));
  const bandPoints = [
    ...points.map((point) => getCoordinates(point, point.high)),
    ...points.map((point) => getCoordinates(point, point.low)).reverse(),
  ];
  const gridInterval = GRID_INTERVALS_ELO.find((size) => maxElo - minElo < 6 * size) ?? 2000;
  const gridElements = [];
  for (
    let elo = Math.ceil(minElo / gridInterval) * gridInterval;
    elo <= maxElo;
    elo += gridInterval
  ) {
    const [, y] = getCoordinates(first, elo);
    gridElements.push(
      createSvgElement("path", { d: `M${left} ${y}H${CHART_WIDTH}`, class: "gridline" }),
      createSvgElement("text", { x: left - 8, y: y + 4, "text-anchor": "end" }, formatInteger(elo)),
    );
  }
  /** @param {RatingPoint} point */
  const formatLabel = (point) =>
    `Game ${formatInteger(point.game_count)}, ${formatTimestamp(point.played_at)}`;
  const [cx, cy] = getCoordinates(last, last.elo);
  const labelY = CHART_HEIGHT - 6;
  return createSvgElement(
    "svg",
    {
      viewBox: `0 0 ${CHART_WIDTH} ${CHART_HEIGHT}`,
      class: "chart",
      role: "img",
      "aria-label": "Rating by number of games played",
    },
    ...gridElements,
    createSvgElement("polygon", { points: bandPoints.join(" "), class: "confidence-band" }),
    createSvgElement("polyline", { points: linePoints.join(" "), class: "line" }),
    createSvgElement("circle", { cx, cy, r: 4, class: "dot" }),
    createSvgElement("text", { x: left, y: labelY }, first === last ? "" : formatLabel(first)),
    createSvgElement(
      "text",
      { x: CHART_WIDTH, y: labelY, "text-anchor": "end" },
      formatLabel(last),
    ),
  );
}

/** @param {AgentDetails} details */
function createHeading({ agent, scenario, scenarios }) {
  const attributes = [
    capitalize(agent.kind),
    agent.observation && `${agent.observation} observation`,
    agent.actions && `${agent.actions} action set`,
    agent.owner && `registered by ${agent.owner}`,
    agent.retired && "retired",
  ];
  const scenarioSelect = createSelect(
    scenarios.map((name) => [name, name]),
    scenario,
    (name) => (location.hash = buildHref("agent", { name: agent.label, scenario: name })),
    "Scenario",
  );
  return createDiv(
    "heading",
    createElement("h1", {}, agent.label),
    createSpan("muted", attributes.filter(Boolean).join(" · ")),
    scenarios.length > 1 && scenarioSelect,
    agent.kind !== "person" &&
      !agent.retired &&
      createLink("Play against it", "", { agent: agent.name, scenario }, "button primary"),
  );
}

/** @param {AgentDetails} details */
function createRatingCard({ agent: { rating }, scenario, history }) {
  const caption = "Each point uses the games up to then, and the opponents' current ratings.";
  return createCard(
    scenario ? `Rating in ${scenario}` : "Rating",
    rating &&
      createDiv(
        "rating-summary",
        createElement("b", {}, formatInteger(rating.elo)),
        createSpan(
          "muted",
          `${formatInteger(rating.low)} to ${formatInteger(rating.high)}, `,
          `from ${formatInteger(rating.games)} games`,
        ),
      ),
    history.length
      ? [createRatingChart(history), createParagraph("muted", caption)]
      : createDiv("empty", "No rated games yet."),
  );
}

/** @param {AgentDetails} details */
function createLineageCard({ agent, ancestors, children, scenario }) {
  /** @param {AgentVersion} version @param {string} className */
  const createItem = ({ label, rating }, className) =>
    createElement(
      "li",
      { className },
      createLink(label, "agent", { name: label, scenario }),
      createSpan("muted", rating ? `${formatInteger(rating.elo)} Elo` : "not rated"),
    );
  const list = createElement(
    "ol",
    { className: "lineage" },
    [...ancestors].reverse().map((version) => createItem(version, "")),
    createItem(agent, "self"),
    children.map((version) => createItem(version, "child")),
  );
  return createCard("Lineage", list);
}

/** @param {AgentDetails} details */
function createFaultsCard({ faults }) {
  const rows = faults.map(
    ({ tournament_name: name, fault, withdrawn, forfeit_count: forfeitCount }) => [
      createLink(name, "tournament", { name }),
      [fault, withdrawn && createSpan("tag", "withdrawn")],
      formatInteger(forfeitCount),
    ],
  );
  return createCard(
    "Faults",
    rows.length
      ? createTable(["Tournament", "First fault", ">Forfeits"], rows)
      : createDiv("empty", "None."),
  );
}

/** @type {Page} */
export async function renderAgentPage(main, query, signal) {
  /** @type {AgentDetails} */
  const details = await getJson("agent", query, signal);
  const gameFilter = { agent: details.agent.label, scenario: details.scenario };
  const sideColumn = createDiv("", createLineageCard(details), createFaultsCard(details));
  setChildren(
    main,
    createHeading(details),
    createDiv("columns", createRatingCard(details), sideColumn),
    createCard("Games", await loadGameList(gameFilter, signal)),
  );
}
