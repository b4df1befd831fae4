// The lobby page: a form that selects the scenario, the map and the players of a new game.

import { getJson, postJson } from "./api.js";
import { SPEED_OPTIONS, createSeatBadge, getContext2d } from "./assets.js";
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
  createSelect,
  createSpan,
  formatError,
  formatInteger,
  setChildren,
} from "./dom.js";
import { drawSprites } from "./renderer.js";
import { Scene } from "./scene.js";
import { findSeatKey } from "./seat-keys.js";
import { Activity } from "./types.js";

/** @import {Frame, GameInfo, LiveGameSummary, LobbyData, Opponent, Page} from "./types.js" */

/** `player` is an agent's name, LOCAL_PLAYER or INVITED_PLAYER. `name` is used only for humans.
 * @typedef {{player: string, name: string}} SeatConfig */

// These values cannot collide with an agent's name, which never starts with a colon.
const LOCAL_PLAYER = ":me";
const INVITED_PLAYER = ":friend";
const MAX_SEATS = 8;
/** The number of maps that a generated scenario has. */
const MAP_POOL_SIZE = 1024;
const PREVIEW_PX = 1000;
const DEFAULT_OPPONENTS = ["novice", "rusher", "archer", "pusher", "greedy", "turtle"];
/** @type {[actionSet: string, label: string][]} */
const ACTION_SET_OPTIONS = [
  ["orders", "Mouse"],
  ["macro", "Macro keys"],
  ["full", "The 16 actions"],
];

const sampleMapIndex = () => Math.floor(Math.random() * MAP_POOL_SIZE);

/** @param {SeatConfig} seat */
const isHuman = ({ player }) => player === LOCAL_PLAYER || player === INVITED_PLAYER;

/** @returns {SeatConfig} */
const createEmptySeat = () => ({ player: "", name: "" });

/** @param {Opponent[]} opponents */
function createOpponentGroups(opponents) {
  return ["Trained", "Scripts", "Registered", "Remote"].flatMap((label) => {
    const options = opponents
      .filter(({ group }) => group === label)
      .map(({ name, elo }) =>
        createElement(
          "option",
          { value: name },
          elo === null ? name : `${name} · ${formatInteger(elo)} Elo`,
        ),
      );
    return options.length ? [createElement("optgroup", { label }, options)] : [];
  });
}

/** @param {HTMLCanvasElement} canvas @param {GameInfo} gameInfo @param {Frame} frame */
function drawPreview(canvas, gameInfo, frame) {
  const { width, height } = gameInfo;
  const scene = new Scene(gameInfo);
  const context = getContext2d(canvas);
  const tilePx = PREVIEW_PX / Math.max(width, height);
  scene.setFrame(frame, null, 0);
  // The initial town halls are under construction, and would be drawn translucent.
  for (const sprite of scene.sprites.values()) sprite.activity = Activity.IDLE;
  Object.assign(canvas, { width: width * tilePx, height: height * tilePx });
  context.scale(tilePx, tilePx);
  context.imageSmoothingQuality = "high";
  context.drawImage(scene.terrainLayer, 0, 0, width, height);
  drawSprites(context, scene, new Set(), performance.now());
}

/** @param {LiveGameSummary} game */
function createRejoinCard({ id, names }) {
  const link = createLink("Rejoin", "game", { id, key: findSeatKey(id) ?? "" }, "button primary");
  return createCard(null, createDiv("row", `${names.join(" vs ")} is in progress.`, link));
}

/** @type {Page} */
export async function renderLobbyPage(main, query, signal) {
  /** @type {LobbyData} */
  const lobby = await getJson("lobby", {}, signal);
  const userName = lobby.entrant;
  const mapSelection = { scenario: "", map: "", map_index: sampleMapIndex(), fog: false };
  const preferences = { speed: 1, actionSet: "orders" };
  /** @type {SeatConfig[]} */
  let seats = [
    { player: LOCAL_PLAYER, name: userName || localStorage.getItem("name") || "you" },
    { player: query.get("agent") ?? "", name: "" },
  ];
  /** @type {Opponent[]} */
  let opponents = [];
  let latestRequestId = 0;
  const form = createElement("form", { className: "form-grid" });
  const previewCanvas = createElement("canvas", { className: "preview", ariaLabel: "Map preview" });
  const errorAlert = createErrorAlert();
  const shuffleButton = createButton("Another map", () =>
    applyEdit(() => (mapSelection.map_index = sampleMapIndex())),
  );

  /** Return the scenario with this name, or the default scenario. @param {string} name */
  const getScenario = (name) =>
    lobby.scenarios.find((scenario) => scenario.name === name) ?? lobby.scenarios[0];

  /** @param {string} name */
  function setScenario(name) {
    const scenario = getScenario(name);
    Object.assign(mapSelection, { scenario: scenario.name, map: "", fog: scenario.fog });
    seats = Array.from({ length: scenario.seats }, (_, index) => seats[index] ?? createEmptySeat());
  }

  /** Run `edit`, reload the preview and the compatible opponents, and render the form.
   * @param {() => unknown} edit */
  async function applyEdit(edit) {
    edit();
    const requestId = ++latestRequestId;
    try {
      const preview = await getJson("preview", { ...mapSelection, seats: seats.length }, signal);
      if (requestId !== latestRequestId) return;
      opponents = preview.opponents;
      drawPreview(previewCanvas, preview.game_info, preview.frame);
      errorAlert.textContent = "";
    } catch (error) {
      errorAlert.textContent = formatError(error);
    }
    assignDefaultOpponents();
    renderForm();
  }

  /** Give an unused opponent to each seat that is empty or has an incompatible agent. */
  function assignDefaultOpponents() {
    const names = opponents.map(({ name }) => name);
    /** @param {string} name */
    const isAvailable = (name) =>
      names.includes(name) && !seats.some(({ player }) => player === name);
    for (const seat of seats.filter((seat) => !isHuman(seat) && !names.includes(seat.player)))
      seat.player = [...DEFAULT_OPPONENTS, ...names].find(isAvailable) ?? "random";
  }

  /** @param {number} index @param {string} player */
  function setSeatPlayer(index, player) {
    const localIndex = seats.findIndex((seat) => seat.player === LOCAL_PLAYER);
    if (player === LOCAL_PLAYER && localIndex >= 0) {
      // The local player can hold only one seat, so swap the old and the new seat.
      [seats[localIndex], seats[index]] = [seats[index], seats[localIndex]];
    } else {
      const guestName = `${userName && `${userName}-`}friend${index + 1}`;
      seats[index] = { player, name: player === LOCAL_PLAYER ? userName || "you" : guestName };
    }
    renderForm();
  }

  /** @param {SeatConfig} seat @param {number} index */
  function createSeatRow(seat, index) {
    const playerSelect = createSelect(
      [
        [LOCAL_PLAYER, "You"],
        [INVITED_PLAYER, "A friend, by link"],
      ],
      seat.player,
      (player) => setSeatPlayer(index, player),
      `Seat ${index + 1}`,
    );
    playerSelect.append(...createOpponentGroups(opponents));
    playerSelect.value = seat.player;
    const nameInput = createElement("input", {
      value: seat.name,
      required: true,
      maxLength: 64,
      ariaLabel: `Name in seat ${index + 1}`,
    });
    nameInput.oninput = () => (seat.name = nameInput.value.trim());
    const removeButton = createButton(
      "×",
      () => applyEdit(() => seats.splice(index, 1)),
      "text-button",
    );
    removeButton.ariaLabel = `Remove seat ${index + 1}`;
    return createDiv(
      "seat",
      createSeatBadge(index),
      playerSelect,
      isHuman(seat) && nameInput,
      seats.length > 2 && removeButton,
    );
  }

  function renderForm() {
    const scenario = getScenario(mapSelection.scenario);
    const scenarioSelect = createSelect(
      lobby.scenarios.map(({ name }) => [name, name]),
      mapSelection.scenario,
      (name) => applyEdit(() => setScenario(name)),
    );
    const mapNames = Object.keys(lobby.maps).filter((name) => lobby.maps[name] >= seats.length);
    const mapSelect = createSelect(
      [
        ["", scenario.generated ? "Generated" : "Scenario default"],
        ...mapNames.map((name) => /** @type {[string, string]} */ ([name, capitalize(name)])),
      ],
      mapSelection.map,
      (name) => applyEdit(() => (mapSelection.map = name)),
    );
    const scenarioMaxSeats = scenario.generated ? MAX_SEATS : scenario.seats;
    const maxSeats = mapSelection.map ? lobby.maps[mapSelection.map] : scenarioMaxSeats;
    const addSeat = () => applyEdit(() => seats.push(createEmptySeat()));
    const actionSetSelect = createSelect(
      ACTION_SET_OPTIONS,
      preferences.actionSet,
      (actionSet) => (preferences.actionSet = actionSet),
    );
    const speedSelect = createSelect(
      SPEED_OPTIONS,
      preferences.speed,
      (speed) => (preferences.speed = Number(speed)),
    );
    const fogCheckbox = createElement("input", {
      type: "checkbox",
      checked: mapSelection.fog,
      onchange: () => applyEdit(() => (mapSelection.fog = fogCheckbox.checked)),
    });
    const hasLocalPlayer = seats.some(({ player }) => player === LOCAL_PLAYER);
    shuffleButton.hidden = !scenario.generated || Boolean(mapSelection.map);
    setChildren(
      form,
      createDiv(
        "field-row",
        createField("Scenario", scenarioSelect),
        createField("Map", mapSelect),
      ),
      createDiv(
        "",
        createDiv("caption", "Seats"),
        seats.map(createSeatRow),
        seats.length < maxSeats && createButton("+ Add a seat", addSeat, "text-button"),
      ),
      createDiv(
        "field-row",
        createField("Controls", actionSetSelect),
        createField("Speed", speedSelect),
      ),
      createElement("label", { className: "checkbox-field" }, fogCheckbox, "Fog of war"),
      errorAlert,
      createElement("button", { className: "primary large" }, hasLocalPlayer ? "Play" : "Watch"),
    );
  }

  form.onsubmit = async (event) => {
    event.preventDefault();
    const localIndex = seats.findIndex(({ player }) => player === LOCAL_PLAYER);
    try {
      if (localIndex < 0 && seats.some(({ player }) => player === INVITED_PLAYER))
        throw new Error("you must take a seat to receive the invitation links");
      const { id, seat_keys: seatKeys } = await postJson("create-game", {
        ...mapSelection,
        seats: seats.map((seat) =>
          isHuman(seat)
            ? { human: seat.name, actions: preferences.actionSet }
            : { agent: seat.player },
        ),
        speed: preferences.speed,
        host_seat: localIndex,
      });
      if (localIndex >= 0) localStorage.setItem("name", seats[localIndex].name);
      location.hash = buildHref("game", { id, key: seatKeys[localIndex] ?? "" });
    } catch (error) {
      errorAlert.textContent = formatError(error);
    }
  };
  /** @type {{games: LiveGameSummary[]}} */
  const { games } = await getJson("running", {}, signal);
  const signOutButton = createButton("Sign out", () =>
    postJson("logout", {}).then(() => location.reload()),
  );
  await applyEdit(() => setScenario(query.get("scenario") ?? ""));
  setChildren(
    main,
    createDiv(
      "heading",
      createElement("h1", {}, "New game"),
      createSpan("muted", userName && `Signed in as ${userName}`),
      location.protocol === "https:" && signOutButton,
    ),
    games.filter(({ id }) => findSeatKey(id)).map(createRejoinCard),
    createDiv("lobby", createCard(null, form), createDiv("map", previewCanvas, shuffleButton)),
  );
}
