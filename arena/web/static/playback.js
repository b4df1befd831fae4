// Frame playback, for a stored replay or for a tournament game that is being streamed.

import {
  SPEED_OPTIONS,
  createSeatBadge,
  formatGameTime,
  getStepDurationMs,
  rules,
} from "./assets.js";
import {
  capitalize,
  clamp,
  createButton,
  createDiv,
  createElement,
  createSelect,
  createSpan,
  setChildren,
} from "./dom.js";
import { createPlayerRows, createResourceLabels } from "./panels.js";
import { Viewport } from "./viewport.js";

/** @import {Frame, GameInfo, PolicyOutputs} from "./types.js" */

const MAX_LISTED_ACTIONS = 6;
const STREAM_POLL_INTERVAL_MS = 100;

export class PlaybackView {
  /** @type {Frame[]} */
  #frames = [];
  /** @type {Record<number, PolicyOutputs>} */
  #policyOutputs = {};
  #frameIndex = 0;
  #speed = 1;
  #isPlaying = true;
  #timerId = 0;
  /** The seat whose fog applies, or null to show the whole map. @type {number | null} */
  #seat = null;
  #players = createDiv("players");
  #policyPanel = createDiv("policy-panel");
  #clock = createSpan("clock");
  #playButton = createButton(
    "Pause",
    () => this.#setPlaying(!this.#isPlaying),
    "primary play-toggle",
  );
  #seekBar = createElement("input", { type: "range", min: "0", max: "0", ariaLabel: "Step" });
  #title = createSpan("playback-title");
  /** Whether more frames may arrive. */
  isStreaming = false;

  /** @param {HTMLElement} main @param {GameInfo} gameInfo @param {Node | null} backButton
   * @param {AbortSignal} signal */
  constructor(main, gameInfo, backButton, signal) {
    addEventListener("keydown", (event) => this.#handleKeyDown(event), { signal });
    signal.addEventListener("abort", () => clearTimeout(this.#timerId));
    const viewport = (this.viewport = new Viewport(gameInfo, signal));
    this.#seekBar.oninput = () => this.#showFrame(this.#seekBar.valueAsNumber);
    /** @type {[string | number, string][]} */
    const seatOptions = [
      ["", "Whole map"],
      ...gameInfo.names.map((name, seat) => /** @type {[number, string]} */ ([seat, `As ${name}`])),
    ];
    const seatSelect = createSelect(
      seatOptions,
      "",
      (seat) => this.#setSeat(seat ? Number(seat) : null),
      "View",
    );
    const speedSelect = createSelect(
      SPEED_OPTIONS,
      1,
      (speed) => (this.#speed = Number(speed)),
      "Speed",
    );
    const stepButtons = [-1, 1].map((offset) => {
      const button = createButton(offset < 0 ? "‹" : "›", () => this.#stepBy(offset));
      button.ariaLabel = offset < 0 ? "Step back" : "Step forward";
      return button;
    });
    const layout = createDiv(
      "game-layout",
      createDiv("top-bar", backButton, this.#title, createDiv("controls", seatSelect)),
      viewport.element,
      createElement("aside", {}, viewport.minimap, this.#players, this.#policyPanel),
      createDiv(
        "playback-bar",
        this.#playButton,
        stepButtons,
        this.#seekBar,
        this.#clock,
        speedSelect,
      ),
    );
    setChildren(main, layout);
  }

  /** @param {string} text */
  set title(text) {
    this.#title.textContent = text;
  }

  /** @param {Record<number, PolicyOutputs>} outputsBySeat */
  set policyOutputs(outputsBySeat) {
    this.#policyOutputs = outputsBySeat;
    this.#renderPolicyPanel();
  }

  /** @param {Frame[]} frames A frame without `terrain` inherits it from the previous frame. */
  appendFrames(frames) {
    const wasEmpty = !this.#frames.length;
    for (const frame of frames)
      this.#frames.push({ ...frame, terrain: frame.terrain ?? this.#frames.at(-1)?.terrain });
    this.#seekBar.max = String(this.#frames.length - 1);
    if (wasEmpty) this.#showFrame(0);
  }

  /** @param {number | null} seat */
  #setSeat(seat) {
    this.#seat = seat;
    this.#showFrame(this.#frameIndex);
  }

  /** @param {boolean} isPlaying */
  #setPlaying(isPlaying) {
    this.#isPlaying = isPlaying;
    this.#playButton.textContent = isPlaying ? "Pause" : "Play";
    const isAtEnd = this.#frameIndex === this.#frames.length - 1 && !this.isStreaming;
    this.#showFrame(isPlaying && isAtEnd ? 0 : this.#frameIndex);
  }

  /** Move by `offset` frames and pause. @param {number} offset */
  #stepBy(offset) {
    this.#frameIndex = clamp(this.#frameIndex + offset, 0, this.#frames.length - 1);
    this.#setPlaying(false);
  }

  /** @param {number} frameIndex @param {number} durationMs Animation time; 0 for a seek. */
  #showFrame(frameIndex, durationMs = 0) {
    this.#frameIndex = frameIndex;
    const frame = this.#frames[frameIndex];
    const { scene } = this.viewport;
    scene.setFrame(frame, this.#seat, durationMs);
    this.viewport.selectedIds = new Set(
      this.#seat === null ? [] : [frame.players[this.#seat].selected],
    );
    this.#seekBar.valueAsNumber = frameIndex;
    const endTick = this.#frames.at(-1)?.tick ?? 0;
    this.#clock.textContent = `${formatGameTime(frame.tick)} / ${formatGameTime(endTick)}`;
    const playerRows = createPlayerRows(scene.gameInfo, frame, (seat) => {
      const isHiddenByFog = scene.visibilityBits && seat !== this.#seat;
      return !isHiddenByFog && createResourceLabels(frame.players[seat], scene.gameInfo);
    });
    setChildren(this.#players, playerRows);
    this.#renderPolicyPanel();
    clearTimeout(this.#timerId);
    if (this.#isPlaying) this.#timerId = setTimeout(() => this.#advanceFrame(), durationMs);
  }

  #advanceFrame() {
    const frame = this.#frames[this.#frameIndex];
    const nextFrame = this.#frames[this.#frameIndex + 1];
    if (nextFrame) {
      // Frames can be several steps apart: long replays are subsampled, and streams drop frames.
      const stepCount = clamp((nextFrame.tick - frame.tick) / rules.ticksPerStep, 1, 4);
      this.#showFrame(this.#frameIndex + 1, stepCount * getStepDurationMs(this.#speed));
    } else if (this.isStreaming) {
      this.#timerId = setTimeout(() => this.#advanceFrame(), STREAM_POLL_INTERVAL_MS);
    } else this.#setPlaying(false);
  }

  #renderPolicyPanel() {
    const charts = Object.entries(this.#policyOutputs)
      .filter(([seat]) => this.#seat === null || Number(seat) === this.#seat)
      .map(([seat, outputs]) => this.#createPolicyChart(Number(seat), outputs));
    setChildren(this.#policyPanel, charts);
  }

  /** Create a bar chart of the highest-scoring actions and the action taken in the current frame.
   * @param {number} seat @param {PolicyOutputs} outputs */
  #createPolicyChart(seat, { kind, labels, steps }) {
    const [takenAction, scores] = steps[this.#frameIndex] ?? [-1, []];
    // A masked action has a null score.
    const rankedActions = scores
      .flatMap((score, action) => (score === null ? [] : [{ score, action }]))
      .sort((a, b) => b.score - a.score);
    const isProbability = kind === "probabilities";
    const minScore = isProbability ? 0 : (rankedActions.at(-1)?.score ?? 0);
    const maxScore = isProbability ? 1 : (rankedActions[0]?.score ?? 0);
    const rows = rankedActions
      .filter(({ action }, rank) => rank < MAX_LISTED_ACTIONS || action === takenAction)
      .map(({ score, action }) => {
        const css = {
          "--bar-width": `${(100 * (score - minScore)) / (maxScore - minScore || 1)}%`,
        };
        return createElement(
          "div",
          { className: `action-score ${action === takenAction ? "taken" : ""}`, css },
          createSpan("", capitalize(labels[action])),
          isProbability ? `${(100 * score).toFixed(1)}%` : score.toFixed(3),
        );
      });
    const heading = createElement("h3", {}, createSeatBadge(seat), capitalize(kind));
    return createDiv("policy-chart", heading, rows);
  }

  /** @param {KeyboardEvent} event */
  #handleKeyDown(event) {
    if (event.target instanceof HTMLSelectElement || event.altKey || event.metaKey) return;
    const direction = { ArrowLeft: -1, ",": -1, ArrowRight: 1, ".": 1 }[event.key];
    if (event.key === " ") this.#setPlaying(!this.#isPlaying);
    else if (direction) this.#stepBy(direction * (event.shiftKey ? 10 : 1));
    else return;
    event.preventDefault();
  }
}
