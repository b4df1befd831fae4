// The live game page, for players and spectators.

import { openSocket } from "./api.js";
import { SPEED_OPTIONS, formatGameTime, getStepDurationMs, rules } from "./assets.js";
import {
  buildHref,
  createButton,
  createDiv,
  createElement,
  createLink,
  createParagraph,
  createSelect,
  createSpan,
  renderIfChanged,
  setChildren,
} from "./dom.js";
import { InputController } from "./input.js";
import {
  createDialog,
  createOverlayContent,
  createUnavailableOverlay,
  isInFirstStep,
} from "./overlay.js";
import {
  ACTION_HOTKEYS,
  OrdersPanel,
  createPlayerRows,
  createResourceLabels,
  createUnitCard,
  renderActionButtons,
} from "./panels.js";
import { saveSeatKey } from "./seat-keys.js";
import { Viewport } from "./viewport.js";

/** @import {HelloMessage, LiveGameState, Page, SendCommand} from "./types.js" */

const RECONNECT_DELAY_MS = 1000;
const ATTACK_ALERT_COOLDOWN_MS = 15_000;
const RESIGN_CONFIRMATION_TIMEOUT_MS = 4000;
const TOAST_DURATION_MS = 2500;
const INITIAL_PX_PER_TILE = 44;

/** @type {Page} */
export async function renderGamePage(main, query, signal) {
  /** @type {GameView | undefined} */
  let view;
  /** @type {WebSocket} */
  let socket;
  let isRejected = false;
  saveSeatKey(query);
  /** @type {SendCommand} */
  const sendCommand = (command) => {
    if (socket.readyState === WebSocket.OPEN) socket.send(JSON.stringify(command));
  };
  const connectSocket = () => {
    socket = openSocket("live", query, signal);
    socket.onmessage = ({ data }) => {
      const message = JSON.parse(data);
      if (message.hello) view ??= new GameView(main, message.hello, sendCommand, signal);
      else if (!message.close_reason) view?.updateState(message);
      else {
        isRejected = true;
        const lobbyLink = createLink("Back to the lobby", "", {}, "button");
        setChildren(main, createUnavailableOverlay(message.close_reason, lobbyLink));
      }
    };
    socket.onclose = () => {
      if (signal.aborted || isRejected || view?.hasFailed) return;
      view?.showReconnectDialog();
      setTimeout(() => signal.aborted || connectSocket(), RECONNECT_DELAY_MS);
    };
  };
  connectSocket();
}

/** The map, panels and controls of one live game. */
class GameView {
  #resources = createDiv("resources");
  #clock = createSpan("clock");
  #controls = createDiv("controls");
  #players = createDiv("players");
  #overlay = createDiv("overlay");
  #toast = createElement("div", { className: "toast", role: "status" });
  #selection = createDiv("selection");
  #actions = createDiv("actions");
  #ordersPanel = new OrdersPanel();
  /** The latest state from the server. @type {LiveGameState | undefined} */
  #game;
  #lastAttackedAt = -Infinity;
  #isRematchRequested = false;
  #isConfirmingResign = false;

  /** @param {HTMLElement} main @param {HelloMessage} hello @param {SendCommand} sendCommand
   * @param {AbortSignal} signal */
  constructor(main, hello, sendCommand, signal) {
    this.hello = hello;
    /** @type {SendCommand} */
    this.sendCommand = (command) => {
      this.#isRematchRequested ||= command.type === "rematch";
      sendCommand(command);
    };
    // Added before the viewport's listener, so that a key handled here does not also pan.
    addEventListener("keydown", (event) => this.#handleKeyDown(event), { signal });
    const viewport = (this.viewport = new Viewport(hello.game_info, signal));
    const callbacks = {
      sendCommand,
      showToast: (/** @type {string} */ text) => this.#showToast(text),
      onChange: () => this.#renderPanels(),
    };
    this.input =
      hello.action_set === "orders" && hello.seat !== null
        ? new InputController(viewport, hello.seat, callbacks)
        : null;
    viewport.element.append(this.#toast, this.#overlay);
    const commandElements = this.input
      ? this.#ordersPanel.elements
      : hello.action_set
        ? [this.#selection, this.#actions]
        : [];
    const topBar = createDiv(
      "top-bar",
      createLink("‹ Lobby", "", {}, "back"),
      this.#resources,
      this.#clock,
      this.#controls,
    );
    const sidebar = createElement(
      "aside",
      {},
      viewport.minimap,
      this.#players,
      createDiv("command-panel", commandElements),
    );
    setChildren(main, createDiv("game-layout", topBar, viewport.element, sidebar));
    // Browser tests and benchmarks read the scene through this global.
    Object.assign(window, { gameViewport: viewport });
  }

  /** @param {LiveGameState} game */
  updateState(game) {
    const { viewport, hello } = this;
    const previous = this.#game;
    const isOver = game.state === "over";
    this.#game = game;
    if (game.frame.tick !== previous?.frame.tick || isOver) {
      const durationMs = previous && !isOver ? getStepDurationMs(game.speed) : 0;
      viewport.scene.setFrame(game.frame, isOver ? null : hello.seat, durationMs);
    }
    if (!previous && this.input) {
      const [firstUnit] = this.input.ownUnits;
      if (firstUnit) viewport.moveCamera(viewport.scene.getCenter(firstUnit), INITIAL_PX_PER_TILE);
    }
    if (hello.action_set === "full" && hello.seat !== null)
      viewport.selectedIds = new Set([game.frame.players[hello.seat].selected]);
    if (previous?.player_state && game.player_state) {
      const [previousNoticeNumber] = previous.player_state.notice;
      const [noticeNumber, noticeText] = game.player_state.notice;
      if (noticeNumber !== previousNoticeNumber) this.#showToast(noticeText);
    }
    this.#alertIfAttacked();
    if (game.rematch && this.#isRematchRequested) {
      const [id, key] = game.rematch;
      location.hash = buildHref("game", { id, key });
    }
    const dependencies = [game.state, game.disconnected_seats, isInFirstStep(game), game.rematch];
    renderIfChanged(this.#overlay, dependencies, () =>
      createOverlayContent(hello, game, this.sendCommand),
    );
    this.#renderPanels();
  }

  #alertIfAttacked() {
    const { sprites, frameStartedAt } = this.viewport.scene;
    const isAttacked = [...sprites.values()].some(
      ({ owner, hitAt }) => owner === this.hello.seat && hitAt === frameStartedAt,
    );
    if (!isAttacked) return;
    if (frameStartedAt - this.#lastAttackedAt > ATTACK_ALERT_COOLDOWN_MS)
      this.#showToast("You are under attack");
    this.#lastAttackedAt = frameStartedAt;
  }

  /** Whether the server aborted the game, which makes reconnecting pointless. */
  get hasFailed() {
    return this.#game?.state === "failed";
  }

  showReconnectDialog() {
    if (this.#game?.result) return;
    const message = "If the arena is still running, the game is paused until you reconnect.";
    renderIfChanged(this.#overlay, "disconnected", () =>
      createDialog("Reconnecting…", createParagraph("", message)),
    );
  }

  #renderPanels() {
    const game = this.#game;
    if (!game) return;
    const {
      game_info: gameInfo,
      seat,
      action_set: actionSet,
      can_control: canControl,
    } = this.hello;
    const { frame, player_state: playerState } = game;
    const timeLimit = formatGameTime(gameInfo.maxSteps * rules.ticksPerStep);
    this.#clock.textContent = `${formatGameTime(frame.tick)} / ${timeLimit}`;
    setChildren(
      this.#resources,
      seat !== null && createResourceLabels(frame.players[seat], gameInfo),
    );
    const playerRows = createPlayerRows(gameInfo, frame, (rowSeat) => [
      ...(seat === null ? createResourceLabels(frame.players[rowSeat], gameInfo) : []),
      game.missed_steps[rowSeat] > 0 &&
        createSpan("muted", `${game.missed_steps[rowSeat]} steps missed`),
    ]);
    setChildren(this.#players, playerRows);
    renderIfChanged(
      this.#controls,
      [game.state, game.speed, this.#isConfirmingResign],
      () => canControl && !game.result && !game.error && this.#createControls(game),
    );
    if (!playerState || !actionSet) return;
    if (this.input) {
      this.input.playerState = playerState;
      this.#ordersPanel.renderPanel(this.input, playerState);
      return;
    }
    const selectedUnit = this.viewport.scene.sprites.get([...this.viewport.selectedIds][0]);
    setChildren(this.#selection, selectedUnit && createUnitCard(selectedUnit));
    const buildMenu = gameInfo.buildMenus[selectedUnit?.kind ?? 0] ?? [];
    renderActionButtons(this.#actions, actionSet, playerState, buildMenu, (action) =>
      this.sendCommand({ type: "action", action }),
    );
  }

  /** @param {LiveGameState} game */
  #createControls(game) {
    const resumeLabel = isInFirstStep(game) ? "Start" : "Resume";
    const pauseButton = createButton(game.state === "playing" ? "Pause" : resumeLabel, () =>
      this.#togglePause(),
    );
    const resignButton = createButton(
      this.#isConfirmingResign ? "Confirm resign" : "Resign",
      () => this.#handleResignClick(),
      this.#isConfirmingResign ? "danger" : "",
    );
    /** @param {string} speed */
    const setSpeed = (speed) => this.sendCommand({ type: "set_speed", speed: Number(speed) });
    const speedOptions = SPEED_OPTIONS.some(([speed]) => speed === game.speed)
      ? SPEED_OPTIONS
      : SPEED_OPTIONS.concat([[game.speed, `${game.speed}×`]]);
    return [
      createSelect(speedOptions, game.speed, setSpeed, "Speed"),
      pauseButton,
      this.hello.seat !== null && resignButton,
    ];
  }

  #handleResignClick() {
    if (this.#isConfirmingResign) return this.sendCommand({ type: "resign" });
    /** @param {boolean} isConfirming */
    const setConfirming = (isConfirming) => {
      this.#isConfirmingResign = isConfirming;
      this.#renderPanels();
    };
    setConfirming(true);
    setTimeout(() => setConfirming(false), RESIGN_CONFIRMATION_TIMEOUT_MS);
  }

  #togglePause() {
    if (this.hello.can_control)
      this.sendCommand({ type: this.#game?.state === "playing" ? "pause" : "resume" });
  }

  /** @param {KeyboardEvent} event */
  #handleKeyDown(event) {
    if (event.target instanceof HTMLInputElement || event.altKey) return;
    if (!this.#game || this.#game.result) return;
    const isUnmodifiedCharacter = !event.ctrlKey && !event.metaKey && event.key.length === 1;
    const hotkeys = ACTION_HOTKEYS[this.hello.action_set ?? ""] ?? "";
    const action = isUnmodifiedCharacter ? hotkeys.indexOf(event.key.toUpperCase()) : -1;
    if (event.key === " ") event.repeat || this.#togglePause();
    else if (action >= 0) this.sendCommand({ type: "action", action });
    else if (!this.input?.handleKeyDown(event)) return;
    event.preventDefault();
  }

  /** @param {string} text */
  #showToast(text) {
    this.#toast.textContent = text;
    this.#toast.animate({ opacity: [1, 1, 1, 0] }, TOAST_DURATION_MS);
  }
}
