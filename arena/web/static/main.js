// Entry point and router: renders the page that the URL fragment names.

import { renderAgentPage } from "./agent.js";
import { ApiError, postJson } from "./api.js";
import { loadAssets } from "./assets.js";
import {
  createCard,
  createDiv,
  createElement,
  createErrorAlert,
  createField,
  createLink,
  createParagraph,
  formatError,
  setChildren,
} from "./dom.js";
import { renderGamePage } from "./game.js";
import { renderLeaguePage } from "./league.js";
import { renderLobbyPage } from "./lobby.js";
import { renderTournamentListPage, renderTournamentPage } from "./tournaments.js";
import {
  renderGameListPage,
  renderReplayPage,
  renderSpectatePage,
  renderWatchPage,
} from "./watch.js";

/** Each route's page and navigation tab. The tab is null for pages that fill the window.
 * @type {Map<string, [page: import("./types.js").Page, tab: string | null]>} */
const ROUTES = new Map([
  ["", [renderLobbyPage, ""]],
  ["game", [renderGamePage, null]],
  ["watch", [renderWatchPage, "watch"]],
  ["games", [renderGameListPage, "watch"]],
  ["replay", [renderReplayPage, null]],
  ["spectate", [renderSpectatePage, null]],
  ["league", [renderLeaguePage, "league"]],
  ["agent", [renderAgentPage, "league"]],
  ["tournaments", [renderTournamentListPage, "tournaments"]],
  ["tournament", [renderTournamentPage, "tournaments"]],
]);

/** Aborted on navigation, to stop the current page. */
let pageController = new AbortController();

function createSignInCard() {
  const tokenInput = createElement("input", {
    type: "password",
    required: true,
    autocomplete: "one-time-code",
  });
  const errorAlert = createErrorAlert();
  const form = createElement(
    "form",
    { className: "form-grid" },
    createField("Token", tokenInput),
    errorAlert,
    createElement("button", { className: "primary" }, "Sign in"),
  );
  form.onsubmit = (event) => {
    event.preventDefault();
    postJson("login", { token: tokenInput.value }).then(
      renderRoute,
      (error) => (errorAlert.textContent = formatError(error)),
    );
  };
  return createCard(
    "This arena requires a token",
    createParagraph("muted", "Ask the arena's owner to issue one."),
    form,
  );
}

/** @param {ApiError} error */
const createErrorCard = (error) =>
  createCard(
    "Request failed",
    createParagraph("", formatError(error)),
    createLink("Back to the lobby", "", {}, "button"),
  );

async function renderRoute() {
  pageController.abort();
  const { signal } = (pageController = new AbortController());
  const [routeName, queryString] = location.hash.slice(2).split("?");
  const [renderPage, tab] = ROUTES.get(routeName) ?? [renderLobbyPage, ""];
  // Each page gets a new element, so a late response for the previous page cannot overwrite it.
  const main = createElement("main", {});
  document.querySelector("main")?.replaceWith(main);
  document.body.classList.toggle("in-game", tab === null);
  for (const anchor of document.querySelectorAll("nav a"))
    anchor.ariaCurrent = String(anchor.getAttribute("href") === `#/${tab}`);
  try {
    await renderPage(main, new URLSearchParams(queryString), signal);
  } catch (error) {
    if (signal.aborted) return;
    if (!(error instanceof ApiError)) throw error;
    document.body.classList.remove("in-game");
    const card = error.status === 401 ? createSignInCard() : createErrorCard(error);
    setChildren(main, createDiv("narrow", card));
  }
}

await loadAssets(await (await fetch("/rules.json")).json(), "/sheet.png");
addEventListener("hashchange", renderRoute);
await renderRoute();
