// The map canvas and the minimap: a camera on a scene, with zoom and pan.

import { getContext2d, rules } from "./assets.js";
import { clamp, createDiv, createElement } from "./dom.js";
import { drawSprites } from "./renderer.js";
import { Scene } from "./scene.js";

/** @import {GameInfo, Point} from "./types.js" */
/** @typedef {{clientX: number, clientY: number}} ClientPoint */

const LEFT_BUTTON = 0;
const MIDDLE_BUTTON = 1;
const MINIMAP_PX = 320;
const MINIMAP_REDRAW_INTERVAL_MS = 60;
const MINIMAP_HIT_FLASH_MS = 200;
const MAX_PX_PER_TILE = 110;
const PAN_PX_PER_MS = 0.9;
/** @type {Record<string, number[]>} */
const PAN_DIRECTIONS = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
};

export class Viewport {
  canvas = createElement("canvas", { className: "map-canvas", ariaLabel: "Map" });
  minimap = createElement("canvas", { className: "minimap", ariaLabel: "Minimap" });
  element = createDiv("viewport", this.canvas);
  /** @type {Set<number>} */
  selectedIds = new Set();
  /** Hook that draws above the units, in tile coordinates.
   * @type {(context: CanvasRenderingContext2D, now: number) => void} */
  drawForeground = () => {};
  /** Whether dragging with the left button pans. The middle button and touch always pan. */
  panWithLeftButton = true;
  /** CSS pixels per tile; 0 until the canvas is laid out. */
  scale = 0;
  #center;
  /** Until the camera moves, the scale follows the canvas size and shows the whole map. */
  #hasCameraMoved = false;
  #minimapDrawnAt = 0;
  /** @type {Set<string>} */
  #heldPanKeys = new Set();
  /** The last client position of each dragging pointer, by id. @type {Map<number, Point>} */
  #dragPointers = new Map();

  /** @param {GameInfo} gameInfo @param {AbortSignal} signal */
  constructor(gameInfo, signal) {
    const { width, height } = gameInfo;
    this.scene = new Scene(gameInfo);
    this.#center = { x: width / 2, y: height / 2 };
    const minimapScale = MINIMAP_PX / Math.max(width, height);
    Object.assign(this.minimap, { width: width * minimapScale, height: height * minimapScale });
    this.#addEventListeners(signal);
    let previousFrameAt = performance.now();
    const renderFrame = () => {
      if (signal.aborted) return;
      const now = performance.now();
      const panPx = PAN_PX_PER_MS * (now - previousFrameAt);
      for (const [dx, dy] of [...this.#heldPanKeys].map((key) => PAN_DIRECTIONS[key])) {
        this.#panBy(dx * panPx, dy * panPx);
      }
      previousFrameAt = now;
      this.#drawMap(now);
      requestAnimationFrame(renderFrame);
    };
    requestAnimationFrame(renderFrame);
  }

  /** The scale at which the whole map fits in the canvas. */
  get #minScale() {
    const { width, height } = this.scene.gameInfo;
    return Math.min(this.canvas.clientWidth / width, this.canvas.clientHeight / height);
  }

  /** @param {Point} center In tiles. @param {number} [scale] */
  moveCamera({ x, y }, scale) {
    this.#hasCameraMoved = true;
    this.#center = { x, y };
    this.scale = scale ?? this.scale;
  }

  /** Convert client coordinates to fractional tile coordinates. @param {ClientPoint} point */
  getMapPosition({ clientX, clientY }) {
    const { left, top, width, height } = this.canvas.getBoundingClientRect();
    const [x, y] = [clientX - left - width / 2, clientY - top - height / 2];
    return { x: this.#center.x + x / this.scale, y: this.#center.y + y / this.scale };
  }

  /** Convert a position on the minimap to fractional tile coordinates. @param {MouseEvent} event */
  getMinimapPosition({ offsetX, offsetY }) {
    const tilesPerPx = this.scene.gameInfo.width / this.minimap.clientWidth;
    return { x: offsetX * tilesPerPx, y: offsetY * tilesPerPx };
  }

  /** @param {number} dxPx @param {number} dyPx */
  #panBy(dxPx, dyPx) {
    this.moveCamera({
      x: this.#center.x + dxPx / this.scale,
      y: this.#center.y + dyPx / this.scale,
    });
  }

  /** @param {number} factor @param {ClientPoint} anchor The point that stays fixed on screen. */
  #zoomBy(factor, anchor) {
    const before = this.getMapPosition(anchor);
    this.scale = clamp(
      this.scale * factor,
      this.#minScale,
      Math.max(MAX_PX_PER_TILE, this.#minScale),
    );
    const after = this.getMapPosition(anchor);
    this.#panBy((before.x - after.x) * this.scale, (before.y - after.y) * this.scale);
  }

  /** @param {AbortSignal} signal */
  #addEventListeners(signal) {
    const { canvas, minimap } = this;
    canvas.oncontextmenu = minimap.oncontextmenu = (event) => event.preventDefault();
    canvas.onwheel = (event) => {
      event.preventDefault();
      this.#zoomBy(Math.exp(-clamp(event.deltaY, -100, 100) / (event.ctrlKey ? 100 : 500)), event);
    };
    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
      const startsPan =
        event.button === MIDDLE_BUTTON ||
        event.pointerType === "touch" ||
        (event.button === LEFT_BUTTON && this.panWithLeftButton);
      if (startsPan)
        this.#dragPointers.set(event.pointerId, { x: event.clientX, y: event.clientY });
    };
    canvas.onpointerup = canvas.onpointercancel = (event) =>
      this.#dragPointers.delete(event.pointerId);
    canvas.onpointermove = (event) => this.#handleDrag(event);
    minimap.onpointerdown = minimap.onpointermove = (event) => {
      if (event.buttons === 1 && !event.defaultPrevented)
        this.moveCamera(this.getMinimapPosition(event));
    };
    addEventListener("keyup", (event) => this.#heldPanKeys.delete(event.key), { signal });
    addEventListener("blur", () => this.#heldPanKeys.clear(), { signal });
    addEventListener("keydown", (event) => this.#handleKeyDown(event), { signal });
  }

  /** @param {KeyboardEvent} event */
  #handleKeyDown(event) {
    if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
    const { left, top, width, height } = this.canvas.getBoundingClientRect();
    const center = { clientX: left + width / 2, clientY: top + height / 2 };
    if (event.key in PAN_DIRECTIONS) this.#heldPanKeys.add(event.key);
    else if ("+=-".includes(event.key)) this.#zoomBy(event.key === "-" ? 0.8 : 1.25, center);
  }

  /** Pan with one pointer, or pinch-zoom with two. @param {PointerEvent} event */
  #handleDrag({ pointerId, clientX: x, clientY: y }) {
    const previous = this.#dragPointers.get(pointerId);
    if (!previous) return;
    const otherPointer = [...this.#dragPointers.values()].find((point) => point !== previous);
    if (otherPointer) {
      const previousDistance =
        Math.hypot(previous.x - otherPointer.x, previous.y - otherPointer.y) || 1;
      const factor = Math.hypot(x - otherPointer.x, y - otherPointer.y) / previousDistance;
      this.#zoomBy(factor, { clientX: otherPointer.x, clientY: otherPointer.y });
    } else this.#panBy(previous.x - x, previous.y - y);
    this.#dragPointers.set(pointerId, { x, y });
  }

  /** @param {number} now */
  #drawMap(now) {
    const { canvas, scene } = this;
    const { clientWidth, clientHeight } = canvas;
    if (!clientWidth || !clientHeight) return;
    const bufferSize = {
      width: Math.round(clientWidth * devicePixelRatio),
      height: Math.round(clientHeight * devicePixelRatio),
    };
    if (canvas.width !== bufferSize.width || canvas.height !== bufferSize.height)
      Object.assign(canvas, bufferSize);
    const { width, height } = scene.gameInfo;
    this.scale = this.#hasCameraMoved ? Math.max(this.scale, this.#minScale) : this.#minScale;
    const halfWidth = Math.min(clientWidth / this.scale, width) / 2;
    const halfHeight = Math.min(clientHeight / this.scale, height) / 2;
    const { x, y } = (this.#center = {
      x: clamp(this.#center.x, halfWidth, width - halfWidth),
      y: clamp(this.#center.y, halfHeight, height - halfHeight),
    });
    const context = getContext2d(canvas);
    context.resetTransform();
    context.clearRect(0, 0, bufferSize.width, bufferSize.height);
    const tilePx = this.scale * devicePixelRatio;
    const originX = bufferSize.width / 2 - x * tilePx;
    const originY = bufferSize.height / 2 - y * tilePx;
    context.setTransform(tilePx, 0, 0, tilePx, originX, originY);
    context.drawImage(scene.terrainLayer, 0, 0, width, height);
    drawSprites(context, scene, this.selectedIds, now);
    if (scene.visibilityBits) context.drawImage(scene.fogLayer, 0, 0, width, height);
    this.drawForeground(context, now);
    if (now - this.#minimapDrawnAt > MINIMAP_REDRAW_INTERVAL_MS)
      this.#drawMinimap(now, [x - halfWidth, y - halfHeight, 2 * halfWidth, 2 * halfHeight]);
  }

  /** @param {number} now
   * @param {[x: number, y: number, width: number, height: number]} cameraBounds In tiles. */
  #drawMinimap(now, cameraBounds) {
    const { scene } = this;
    const context = getContext2d(this.minimap);
    const { width, height } = scene.gameInfo;
    const tilePx = this.minimap.width / width;
    this.#minimapDrawnAt = now;
    context.setTransform(tilePx, 0, 0, tilePx, 0, 0);
    context.drawImage(scene.terrainLayer, 0, 0, width, height);
    context.drawImage(scene.fogLayer, 0, 0, width, height);
    for (const sprite of scene.sprites.values()) {
      const { x, y } = scene.getPosition(sprite, now);
      const { size } = rules.kinds[sprite.kind];
      context.fillStyle =
        now - sprite.hitAt < MINIMAP_HIT_FLASH_MS ? "white" : rules.colors[sprite.owner];
      context.fillRect(x, y, size, size);
    }
    Object.assign(context, { strokeStyle: "white", lineWidth: 3 / tilePx });
    context.strokeRect(...cameraBounds);
  }
}
