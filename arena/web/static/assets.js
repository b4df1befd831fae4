// The game rules and the sprite sheet. `loadAssets` must finish before any page renders.

import { createElement, createSpan } from "./dom.js";
import { Terrain } from "./types.js";

/** @import {Rules, UnitKind} from "./types.js" */

/** A destination square `[x, y, size]`, in the units of the context's transform.
 * @typedef {number[]} Square */

const PORTRAIT_PX = 96;
/** The seats whose color in `rules.colors` is too light for white text to be readable. */
const SEATS_WITH_DARK_TEXT = [2, 3, 4, 6];

/** @type {[speed: number, label: string][]} */
export const SPEED_OPTIONS = [0.25, 0.5, 0.75, 1, 1.5, 2, 4, 8].map((speed) => [
  speed,
  `${speed}×`,
]);

/** @type {Rules} */
export let rules;
const spriteSheet = new Image();

/** @param {Rules} serverRules @param {string} sheetUrl */
export async function loadAssets(serverRules, sheetUrl) {
  rules = serverRules;
  spriteSheet.src = sheetUrl;
  await spriteSheet.decode();
}

/** @param {HTMLCanvasElement} canvas */
export const getContext2d = (canvas) =>
  /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));

/**
 * @param {CanvasRenderingContext2D} context
 * @param {number[]} source `[column, row, size]` in the sprite sheet, in tiles.
 * @param {Square} destination
 */
function drawSprite(context, [column, row, sizeTiles], [x, y, size]) {
  const { tilePx } = rules.sheet;
  // Inset the source by one pixel, so that filtering does not sample the adjacent sprite.
  const sourcePx = sizeTiles * tilePx - 2;
  context.drawImage(
    spriteSheet,
    column * tilePx + 1,
    row * tilePx + 1,
    sourcePx,
    sourcePx,
    x,
    y,
    size,
    size,
  );
}

/** @param {CanvasRenderingContext2D} context @param {UnitKind} unitKind @param {number} seat
 * @param {Square} destination */
export function drawUnit(context, unitKind, seat, destination) {
  // Row 0 holds the terrain. Below it, each seat has its own rows of units in its color.
  const row = 1 + seat * rules.sheet.rowsPerSeat;
  drawSprite(context, [rules.sheet.units[unitKind], row, rules.kinds[unitKind].size], destination);
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {number} terrain A terrain id, as in `Terrain`.
 * @param {number} variant Selects one of the terrain's alternative sprites.
 * @param {Square} destination
 */
export function drawTerrain(context, terrain, variant, destination) {
  const column = rules.sheet.terrain[terrain] + (variant % rules.sheet.variantCount);
  drawSprite(context, [column, 0, 1], destination);
}

/** @param {CanvasRenderingContext2D} context @param {Square} destination */
export const drawHitEffect = (context, destination) =>
  drawSprite(context, [rules.sheet.hitEffectColumn, 0, 1], destination);

/** @param {UnitKind} unitKind @param {number} seat */
export function createPortrait(unitKind, seat) {
  const canvas = createElement("canvas", {
    width: PORTRAIT_PX,
    height: PORTRAIT_PX,
    className: "portrait",
  });
  const context = getContext2d(canvas);
  context.imageSmoothingQuality = "high";
  drawUnit(context, unitKind, seat, [0, 0, PORTRAIT_PX]);
  return canvas;
}

/** Create a badge in the color of `seat`. The badge shows the seat number for color-blind users.
 * @param {number} seat */
export function createSeatBadge(seat) {
  const textColor = SEATS_WITH_DARK_TEXT.includes(seat) ? "#14171f" : "white";
  const css = { background: rules.colors[seat], color: textColor };
  return createElement("span", { className: "seat-badge", css }, seat + 1);
}

/** @param {"gold" | "lumber" | "food"} resource @param {string | number} amount */
export function createResourceLabel(resource, amount) {
  const label = createSpan(`amount ${resource}`, amount);
  label.title = resource;
  return label;
}

/** Format `tick` as minutes and seconds at normal speed. @param {number} tick */
export function formatGameTime(tick) {
  const seconds = Math.floor(tick / rules.ticksPerSecond);
  return `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}`;
}

/** @param {number} speed A multiple of normal speed. */
export const getStepDurationMs = (speed) =>
  (1000 * rules.ticksPerStep) / rules.ticksPerSecond / speed;

/** @param {number} terrain */
export const isResource = (terrain) => terrain >= Terrain.LUMBER && terrain <= Terrain.STONE;
