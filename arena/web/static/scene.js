// The displayed state of a game: the latest frame, with unit positions interpolated over time.

import { drawTerrain, getContext2d, rules } from "./assets.js";
import { clamp, createElement } from "./dom.js";
import { decodeUnit } from "./types.js";

/** @import {Frame, GameInfo, Point, Unit} from "./types.js" */

/**
 * A unit with its animation state. `hitAt` is the time of its last damage, in milliseconds.
 * `isFogged` marks an enemy building that is out of sight, drawn where it was last seen.
 * @typedef {Unit & {startPosition: Point, endPosition: Point, facesLeft: boolean, hitAt: number,
 *   isFogged: boolean}} UnitSprite
 */

const MAX_TERRAIN_LAYER_PX = 2560;
const DYING_SPRITE_LIFETIME_MS = 1000;
const MAX_FRAMES_FROM_HIT_TO_DEATH = 4;
const MOBILE_UNIT_PRIORITY_TILES = 1;
const FOG_RGBA = [12, 15, 26, 165];
const CLEAR_RGBA = [12, 15, 26, 0];

export class Scene {
  /** Sprites by unit id. @type {Map<number, UnitSprite>} */
  sprites = new Map();
  /** @type {(UnitSprite & {diedAt: number})[]} */
  dyingSprites = [];
  /** @type {Frame | null} */
  frame = null;
  /** A binary string with one bit per tile, set if it is visible; null without fog.
   * @type {string | null} */
  visibilityBits = null;
  frameStartedAt = 0;
  frameDurationMs = 1;
  /** One `Terrain` digit per tile, in row-major order. */
  #terrain = "";

  /** @param {GameInfo} gameInfo */
  constructor(gameInfo) {
    const { width, height } = (this.gameInfo = gameInfo);
    const maxTilePx = Math.floor(MAX_TERRAIN_LAYER_PX / Math.max(width, height));
    this.tilePx = Math.min(rules.sheet.tilePx, maxTilePx);
    this.terrainLayer = createElement("canvas", {
      width: width * this.tilePx,
      height: height * this.tilePx,
    });
    this.fogLayer = createElement("canvas", { width, height });
  }

  /**
   * @param {Frame} frame
   * @param {number | null} seat The seat whose fog applies, or null to show the whole map.
   * @param {number} durationMs Expected time until the next frame; 0 disables interpolation.
   */
  setFrame(frame, seat, durationMs) {
    const now = performance.now();
    /** @type {Map<number, UnitSprite>} */
    const previousSprites = durationMs ? this.sprites : new Map();
    this.#updateTerrainLayer(frame.terrain);
    this.#updateFogLayer(seat === null ? undefined : frame.visibility?.[seat]);
    /** @type {Map<number, UnitSprite>} */
    const sprites = new Map();
    const units = frame.units.map(decodeUnit);
    for (const unit of units) {
      if (!unit.health || (unit.owner !== seat && !this.#isUnitVisible(unit))) continue;
      const previous = previousSprites.get(unit.id);
      const startPosition = previous ? this.getPosition(previous, now) : unit;
      const endPosition = durationMs ? unit.nextPosition : unit;
      const target = units.find(({ id }) => id === unit.targetId);
      const stationaryFacingX = target?.x ?? (unit.harvestX < 0 ? startPosition.x : unit.harvestX);
      const facingX = endPosition.x === startPosition.x ? stationaryFacingX : endPosition.x;
      const facesLeft =
        facingX === startPosition.x
          ? (previous?.facesLeft ?? unit.x > this.gameInfo.width / 2)
          : facingX < startPosition.x;
      const hitAt =
        previous && unit.health < previous.health ? now : (previous?.hitAt ?? -Infinity);
      sprites.set(unit.id, {
        ...unit,
        startPosition,
        endPosition,
        facesLeft,
        hitAt,
        isFogged: false,
      });
    }
    this.dyingSprites = durationMs
      ? this.dyingSprites.filter(({ diedAt }) => now - diedAt < DYING_SPRITE_LIFETIME_MS)
      : [];
    for (const sprite of [...previousSprites.values()].filter(({ id }) => !sprites.has(id))) {
      const isEnemyBuilding = sprite.owner !== seat && !rules.kinds[sprite.kind].moves;
      if (isEnemyBuilding && !this.#isUnitVisible(sprite)) {
        sprites.set(sprite.id, { ...sprite, isFogged: true });
      } else if (now - sprite.hitAt < MAX_FRAMES_FROM_HIT_TO_DEATH * durationMs) {
        // Frames do not report deaths. A unit that disappears soon after a hit is assumed dead.
        this.dyingSprites.push({ ...sprite, ...this.getPosition(sprite, now), diedAt: now });
      }
    }
    this.frame = frame;
    this.sprites = sprites;
    this.frameStartedAt = now;
    this.frameDurationMs = durationMs || 1;
  }

  /** Return the interpolated top-left corner of `sprite`, in tiles.
   * @param {UnitSprite} sprite @param {number} now */
  getPosition({ startPosition: start, endPosition: end }, now) {
    const progress = clamp((now - this.frameStartedAt) / this.frameDurationMs, 0, 1);
    return { x: start.x + (end.x - start.x) * progress, y: start.y + (end.y - start.y) * progress };
  }

  /** @param {UnitSprite} sprite @param {number} now */
  getCenter(sprite, now = performance.now()) {
    const { x, y } = this.getPosition(sprite, now);
    const halfSize = rules.kinds[sprite.kind].size / 2;
    return { x: x + halfSize, y: y + halfSize };
  }

  /** Return the sprite at `position`. Mobile units take priority over buildings.
   * @param {Point} position */
  findSpriteAt(position) {
    /** @type {UnitSprite | undefined} */
    let bestSprite;
    let bestCost = Infinity;
    for (const sprite of this.sprites.values()) {
      const { size, moves: isMobile } = rules.kinds[sprite.kind];
      const center = this.getCenter(sprite);
      const distance = Math.max(Math.abs(center.x - position.x), Math.abs(center.y - position.y));
      const cost = distance - (isMobile ? MOBILE_UNIT_PRIORITY_TILES : 0);
      if (distance <= size / 2 && cost < bestCost) [bestSprite, bestCost] = [sprite, cost];
    }
    return bestSprite;
  }

  /** Return the `Terrain` of a tile, or 0 outside the map. @param {number} x @param {number} y */
  getTerrain(x, y) {
    const { width, height } = this.gameInfo;
    return x < 0 || y < 0 || x >= width || y >= height ? 0 : Number(this.#terrain[y * width + x]);
  }

  /** Return whether any tile of `unit` is visible. @param {Unit} unit */
  #isUnitVisible({ x, y, kind }) {
    const { size } = rules.kinds[kind];
    const { width } = this.gameInfo;
    const tileIndices = Array.from(
      { length: size * size },
      (_, i) => (y + Math.floor(i / size)) * width + x + (i % size),
    );
    return tileIndices.some((tileIndex) => this.#isTileVisible(tileIndex));
  }

  /** @param {number} tileIndex */
  #isTileVisible(tileIndex) {
    const bits = this.visibilityBits;
    return !bits || Boolean((bits.charCodeAt(tileIndex >> 3) >> (tileIndex & 7)) & 1);
  }

  /** @param {string | undefined} base64Bits */
  #updateFogLayer(base64Bits) {
    this.visibilityBits = base64Bits ? atob(base64Bits) : null;
    const context = getContext2d(this.fogLayer);
    const image = context.createImageData(this.fogLayer.width, this.fogLayer.height);
    for (let index = 0; this.visibilityBits && 4 * index < image.data.length; index++) {
      image.data.set(this.#isTileVisible(index) ? CLEAR_RGBA : FOG_RGBA, 4 * index);
    }
    context.putImageData(image, 0, 0);
  }

  /** Redraw the tiles whose terrain changed. @param {string} terrain */
  #updateTerrainLayer(terrain) {
    if (terrain === this.#terrain) return;
    const context = getContext2d(this.terrainLayer);
    const { tilePx } = this;
    const { width } = this.gameInfo;
    for (let index = 0; index < terrain.length; index++) {
      if (terrain[index] === this.#terrain[index]) continue;
      const [x, y] = [index % width, Math.floor(index / width)];
      // The low bit forms a checkerboard, and the high bit is a hash of the tile index.
      const variant = ((x + y) % 2) + 2 * ((Math.imul(index + 1, 0x9e3779b1) >>> 17) & 1);
      drawTerrain(context, Number(terrain[index]), variant, [x * tilePx, y * tilePx, tilePx]);
    }
    this.#terrain = terrain;
  }
}
