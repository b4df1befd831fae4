// The tournament pages: the list with its creation form, and one tournament's progress and results.

import { getJson, pollWhile, postJson } from "./api.js";
import {
  buildHref,
  capitalize,
  createButton,
  createCard,
  createDiv,
  createElement,
  createErrorAlert,
  createField,
  createLink,
  createParagraph,
  createSelect,
  createSpan,
  createTable,
  formatError,
  formatInteger,
  formatTimestamp,
  renderIfChanged,
  setChildren,
} from "./dom.js";
import { createLeaderboardCards } from "./league.js";

/** @import {LobbyData, Opponent, Page, TournamentReport} from "./types.js" */

const DEFAULT_GAMES_PER_PAIRING = 100;

/** @param {TournamentReport} report */
const isActive = ({ state }) => state === "waiting" || state === "running";

/** @param {TournamentReport} report */
const formatState = ({ state, struck: isExcluded }) =>
  capitalize(state) + (isExcluded ? ", excluded from ratings" : "");

/** @param {TournamentReport} report */
export const createProgressBar = ({ games, planned }) =>
  createSpan(
    "progress",
    createElement("progress", { max: planned || 1, value: games }),
    `${formatInteger(games)} of ${formatInteger(planned)}`,
  );

/** @param {Opponent} agent */
const createAgentCheckbox = ({ name, elo }) =>
  createElement(
    "label",
    { className: "checkbox-option" },
    createElement("input", { type: "checkbox", value: name }),
    name,
    elo !== null && createSpan("muted", formatInteger(elo)),
  );

/** @param {AbortSignal} signal */
async function loadMatchForm(signal) {
  /** @type {LobbyData} */
  const { scenarios } = await getJson("lobby", {}, signal);
  const agentList = createDiv("checkbox-list");
  const errorAlert = createErrorAlert();
  const gameCountInput = createElement("input", { type: "number", min: "2", required: true });
  const nameInput = createElement("input", { placeholder: "Optional", maxLength: 64 });
  /** @param {string} scenario */
  const loadAgents = async (scenario) => {
    const seatCount = scenarios.find(({ name }) => name === scenario)?.seats ?? 2;
    /** @type {{opponents: Opponent[]}} */
    const { opponents } = await getJson("preview", { scenario, seats: seatCount }, signal);
    // Each agent plays equally often in each seat, so the count is a multiple of `seatCount`.
    const value = Math.floor(DEFAULT_GAMES_PER_PAIRING / seatCount) * seatCount;
    Object.assign(gameCountInput, { min: seatCount, step: seatCount, value });
    setChildren(agentList, opponents.map(createAgentCheckbox));
  };
  const scenarioSelect = createSelect(
    scenarios.map(({ name }) => [name, name]),
    "",
    loadAgents,
  );
  await loadAgents(scenarioSelect.value);
  const form = createElement(
    "form",
    { className: "form-grid" },
    createDiv(
      "field-row",
      createField("Scenario", scenarioSelect),
      createField("Games per pairing", gameCountInput),
      createField("Name", nameInput),
    ),
    createDiv(
      "",
      createDiv("caption", "Agents: two for a match, or more for a round robin"),
      agentList,
    ),
    errorAlert,
    createElement("button", { className: "primary" }, "Start"),
  );
  form.onsubmit = (event) => {
    event.preventDefault();
    const agents = [...agentList.querySelectorAll("input")]
      .filter((input) => input.checked)
      .map((input) => input.value);
    postJson("start-tournament", {
      agents,
      scenario: scenarioSelect.value,
      games: gameCountInput.valueAsNumber,
      name: nameInput.value.trim(),
    }).then(
      (response) => (location.hash = buildHref("tournament", response)),
      (error) => (errorAlert.textContent = formatError(error)),
    );
  };
  return form;
}

/** @type {Page} */
export async function renderTournamentListPage(main, _, signal) {
  const list = createDiv("");
  setChildren(
    main,
    createElement("h1", {}, "Tournaments"),
    createCard("Start a match", await loadMatchForm(signal)),
    createCard("Latest", list),
  );
  await pollWhile(async () => {
    /** @type {{tournaments: TournamentReport[]}} */
    const { tournaments } = await getJson("tournaments", {}, signal);
    const rows = tournaments.map((report) => [
      createLink(report.name, "tournament", { name: report.name }),
      report.scenario,
      formatState(report),
      createProgressBar(report),
      formatTimestamp(report.created_at),
    ]);
    renderIfChanged(list, tournaments, () =>
      rows.length
        ? createTable(["Name", "~Scenario", "~State", "Games", ">~Created"], rows)
        : createDiv("empty", "No tournaments yet."),
    );
    return true;
  }, signal);
}

/** @type {Page} */
export async function renderTournamentPage(main, query, signal) {
  const name = query.get("name") ?? "";
  const status = createDiv("tournament-status");
  const buttons = createDiv("row");
  const results = createDiv("");
  const errorAlert = createErrorAlert();
  const cancelButton = createButton("Cancel", () =>
    postJson("cancel-tournament", { name }).catch(
      (error) => (errorAlert.textContent = formatError(error)),
    ),
  );
  setChildren(
    main,
    createDiv("heading", createElement("h1", {}, name), buttons),
    createCard(null, status, errorAlert),
    results,
  );
  await pollWhile(async () => {
    /** @type {TournamentReport & {faults: string[]}} */
    const report = await getJson("tournament", { name }, signal);
    setChildren(
      status,
      createElement("b", {}, formatState(report)),
      createProgressBar(report),
      createSpan(
        "muted",
        `${report.scenario}, ${formatInteger(report.decisions_per_s)} decisions per second`,
      ),
      [report.error, ...report.faults]
        .filter(Boolean)
        .map((message) => createParagraph("error-message", message)),
    );
    renderIfChanged(buttons, isActive(report), () => [
      isActive(report) && createLink("Watch a game", "spectate", { name }, "button primary"),
      isActive(report) && cancelButton,
      createLink("List games", "games", { tournament: name }, "button"),
    ]);
    const leaderboard = report.games ? await getJson("leaderboard", { name }, signal) : null;
    renderIfChanged(
      results,
      leaderboard?.games ?? 0,
      () => leaderboard && createLeaderboardCards(leaderboard, { tournament: name }),
    );
    return isActive(report);
  }, signal);
}
