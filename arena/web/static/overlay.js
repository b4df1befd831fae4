// The overlay on a live game that is not running: the start, pause, error and result dialogs.

import { createSeatBadge, formatGameTime, rules } from "./assets.js";
import {
  buildHref,
  capitalize,
  createButton,
  createDiv,
  createElement,
  createLink,
  createParagraph,
  createSpan,
  createTable,
  formatError,
  formatInteger,
} from "./dom.js";
import { IS_TOUCH_DEVICE } from "./panels.js";

/** @import {Child} from "./dom.js" */
/** @import {GameSummary, HelloMessage, LiveGameState, SendCommand} from "./types.js" */

/** Instructions for a new player, by action set. @type {Record<string, string>} */
const INSTRUCTIONS = {
  orders: "Send your peasants to harvest gold while the town hall is under construction.",
  macro: "Each button is one macro action, which your units execute. Start with Gold.",
  full: "Each button acts on the selected unit. Next unit changes the selection.",
};
const TOUCH_CONTROLS = [
  ["Tap", "select a unit, then its destination"],
  ["Drag, pinch", "pan and zoom"],
];
const MOUSE_CONTROLS = [
  ["Drag", "select; Shift adds"],
  ["Right click", "move, harvest or attack"],
  ["Q W E", "build or train"],
  ["Ctrl + 1…9", "set a group; 1…9 selects it"],
  ["Wheel, arrows", "zoom and pan"],
  ["Space", "pause"],
];

/** @param {LiveGameState} game */
export const isInFirstStep = (game) => game.tick < rules.ticksPerStep;

/** @param {string} title @param {Child[]} children */
export const createDialog = (title, ...children) =>
  createDiv("dialog", createElement("h1", {}, title), children);

/** Create the overlay for a rejected connection.
 * @param {string} reason @param {Node} exitControl */
export const createUnavailableOverlay = (reason, exitControl) =>
  createDiv(
    "overlay",
    createDialog("Game unavailable", createParagraph("", formatError(reason)), exitControl),
  );

/** @param {number} seat @param {string} name */
const createSeatLabel = (seat, name) => createSpan("seat-label", createSeatBadge(seat), name);

/** Return the overlay's content for `game`, or null while it is running.
 * @param {HelloMessage} hello @param {LiveGameState} game @param {SendCommand} sendCommand */
export function createOverlayContent(hello, game, sendCommand) {
  if (game.result) return createResultDialog(hello, game, game.result, sendCommand);
  if (game.state === "failed")
    return createDialog(
      "Game aborted",
      createParagraph("", `${capitalize(game.error)}.`),
      createLink("Back to the lobby", "", {}, "button"),
    );
  if (game.state === "playing") return null;
  const { names, maxSteps } = hello.game_info;
  const isNewGame = isInFirstStep(game);
  const disconnectedSeats = game.disconnected_seats.filter((seat) => seat !== hello.seat);
  const label = game.state === "starting" ? "Starting the bots…" : isNewGame ? "Start" : "Resume";
  const resumeButton = createButton(label, () => sendCommand({ type: "resume" }), "primary");
  resumeButton.disabled = disconnectedSeats.length > 0 || game.state === "starting";
  // A banner leaves the map uncovered, because players can give orders during a pause.
  if (!isNewGame && !disconnectedSeats.length)
    return createDiv(
      "banner",
      createElement("h2", {}, "Paused"),
      hello.can_control && resumeButton,
    );
  const seatLabels = names.map((name, seat) => createSeatLabel(seat, name));
  const timeLimit = formatGameTime(maxSteps * rules.ticksPerStep);
  const objective = `Destroy all enemy units within ${timeLimit}.`;
  return createDialog(
    isNewGame ? "Ready" : "Paused",
    createDiv("versus", seatLabels),
    isNewGame &&
      hello.seat !== null &&
      createParagraph("", `${objective} ${INSTRUCTIONS[hello.action_set ?? ""]}`),
    hello.action_set === "orders" && createControlsHelp(),
    ...disconnectedSeats.map((seat) =>
      createInvitation(game.id, names[seat], hello.seat_keys[seat]),
    ),
    hello.can_control && resumeButton,
  );
}

function createControlsHelp() {
  const entries = (IS_TOUCH_DEVICE ? TOUCH_CONTROLS : MOUSE_CONTROLS).flatMap(([input, effect]) => [
    createElement("dt", {}, input),
    createElement("dd", {}, effect),
  ]);
  return createElement("dl", {}, entries);
}

/** @param {string} gameId @param {string} playerName @param {string | undefined} seatKey */
function createInvitation(gameId, playerName, seatKey) {
  if (!seatKey) return createParagraph("muted", `Waiting for ${playerName}.`);
  const url = `${location.origin}/${buildHref("game", { id: gameId, key: seatKey })}`;
  const urlInput = createElement("input", {
    value: url,
    readOnly: true,
    ariaLabel: `Invitation link for ${playerName}`,
    onfocus: () => urlInput.select(),
  });
  const copyButton = createButton("Copy", () =>
    navigator.clipboard.writeText(url).then(() => (copyButton.textContent = "Copied")),
  );
  return createDiv(
    "invitation",
    createParagraph("", `Waiting for ${playerName}. Send them this link:`),
    createDiv("row", urlInput, copyButton),
  );
}

/** @param {HelloMessage} hello @param {LiveGameState} game @param {GameSummary} result
 * @param {SendCommand} sendCommand */
function createResultDialog(hello, game, result, sendCommand) {
  const outcome = hello.seat === null ? "" : result.seats[hello.seat].outcome;
  const title = !outcome
    ? "Game over"
    : outcome === "won"
      ? "Victory"
      : outcome === "lost"
        ? "Defeat"
        : "Draw";
  const rankedSeats = result.seats
    .map((_, seat) => seat)
    .sort((a, b) => result.seats[a].place - result.seats[b].place);
  const rows = rankedSeats.map((seat) => {
    const player = game.frame.players[seat];
    const statistics = [
      player.gathered_gold * hello.game_info.loadValue,
      player.gathered_lumber * hello.game_info.loadValue,
      player.units_created,
      player.damage_done,
      player.damage_taken,
    ];
    return [
      result.seats[seat].place,
      createSeatLabel(seat, hello.game_info.names[seat]),
      ...statistics.map(formatInteger),
    ];
  });
  const [rematchId, rematchKey] = game.rematch ?? [];
  const dialog = createDialog(
    title,
    createParagraph("muted", `${result.text}, after ${formatGameTime(game.tick)}`),
    createTable(
      ["Rank", "", ">Gold", ">~Lumber", ">Built", ">Damage done", ">~Damage taken"],
      rows,
    ),
    createDiv(
      "row",
      rematchId
        ? createLink(
            "Join the rematch",
            "game",
            { id: rematchId, key: rematchKey ?? "" },
            "button primary",
          )
        : hello.can_control &&
            createButton("Rematch", () => sendCommand({ type: "rematch" }), "primary"),
      hello.signed_in && createLink("Replay", "replay", { id: result.id }, "button"),
      hello.signed_in && createLink("Lobby", "", {}, "button"),
      createButton("Show the map", () => dialog.classList.toggle("collapsed")),
    ),
  );
  dialog.classList.add("game-result");
  dialog.classList.toggle("won", outcome === "won");
  return dialog;
}
