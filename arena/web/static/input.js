// Mouse, touch and keyboard input for the `orders` action set: unit selection and commands.

import { drawUnit, isResource, rules } from "./assets.js";
import { clamp } from "./dom.js";
import { Activity, Kind } from "./types.js";

/** @import {UnitSprite} from "./scene.js" */
/** @import {PlayerState, Point, SendCommand, UnitKind} from "./types.js" */
/** @import {Viewport} from "./viewport.js" */

/** The pending command that the next click completes: a building type to place, an attack-move,
 * or null for none.
 * @typedef {UnitKind | "attack" | null} TargetingMode */

const LEFT_BUTTON = 0;
const RIGHT_BUTTON = 2;
const MARKER_DURATION_MS = 600;
const DRAG_THRESHOLD_PX = 6;
const DOUBLE_PRESS_MS = 400;
const SELECTION_MARGIN_TILES = 0.3;
const BUSY_BUILDER_PENALTY_TILES = 1000;
const MARKER_COLORS = { move: "#ffffff", attack: "#ff5a3c", harvest: "#ffd23e" };
export const BUILD_HOTKEYS = ["Q", "W", "E"];

/** @param {{kind: UnitKind}} unit */
export const isMobile = ({ kind }) => Boolean(rules.kinds[kind].moves);

export class InputController {
  /** @type {TargetingMode} */
  targetingMode = null;
  /** @type {PlayerState | null} */
  playerState = null;
  /** Unit ids by digit key. @type {Map<string, number[]>} */
  #controlGroups = new Map();
  /** Animated rings that acknowledge commands.
   * @type {(Point & {color: string, createdAt: number})[]} */
  #markers = [];
  /** Set while the left button is down. @type {PointerEvent | null} */
  #pointerDownEvent = null;
  #pointerPosition = { clientX: 0, clientY: 0 };
  #lastKeyPress = { code: "", timeStamp: 0 };
  #nextIdleIndex = 0;

  /**
   * @param {Viewport} viewport @param {number} seat
   * @param {{sendCommand: SendCommand, showToast: (text: string) => void,
   *   onChange: () => void}} callbacks
   */
  constructor(viewport, seat, callbacks) {
    this.viewport = viewport;
    this.scene = viewport.scene;
    this.seat = seat;
    this.callbacks = callbacks;
    viewport.panWithLeftButton = false;
    viewport.drawForeground = this.#drawForeground.bind(this);
    const { canvas, minimap } = viewport;
    canvas.addEventListener("pointerdown", (event) => this.#handlePointerDown(event));
    canvas.addEventListener("pointermove", (event) => (this.#pointerPosition = event));
    canvas.addEventListener("pointerup", (event) => this.#handlePointerUp(event));
    canvas.addEventListener("dblclick", (event) => {
      const kind = this.scene.findSpriteAt(viewport.getMapPosition(event))?.kind;
      const unitsOfKind = this.ownUnits.filter((unit) => unit.kind === kind);
      if (unitsOfKind.length) this.selectUnits(unitsOfKind, event.shiftKey);
    });
    minimap.addEventListener(
      "pointerdown",
      (event) => {
        const isAttackMove = event.button === LEFT_BUTTON && this.targetingMode === "attack";
        if (!isAttackMove && event.button !== RIGHT_BUTTON) return;
        this.#commandSelectedUnits(viewport.getMinimapPosition(event), { isAttackMove });
        event.preventDefault();
      },
      { capture: true },
    );
  }

  get ownUnits() {
    return [...this.scene.sprites.values()].filter((unit) => unit.owner === this.seat);
  }

  /** The selected units that this seat owns. An enemy unit can be selected, but not commanded. */
  get selectedUnits() {
    return this.ownUnits.filter((unit) => this.viewport.selectedIds.has(unit.id));
  }

  get idlePeasants() {
    return this.ownUnits.filter(
      (unit) => unit.kind === Kind.PEASANT && unit.activity === Activity.IDLE,
    );
  }

  get soldiers() {
    return this.ownUnits.filter((unit) => isMobile(unit) && unit.kind !== Kind.PEASANT);
  }

  /** The unit types that the first producer in the selection can produce. */
  get buildMenu() {
    const { buildMenus } = this.scene.gameInfo;
    return buildMenus[this.selectedUnits.find((unit) => buildMenus[unit.kind])?.kind ?? 0] ?? [];
  }

  /** @param {{id: number}[]} units */
  selectUnits(units, addToSelection = false) {
    const retainedUnits = addToSelection ? this.selectedUnits : [];
    this.viewport.selectedIds = new Set([...retainedUnits, ...units].map((unit) => unit.id));
    this.setTargetingMode(null);
  }

  selectIdlePeasant() {
    const { idlePeasants } = this;
    const peasant = idlePeasants[this.#nextIdleIndex++ % idlePeasants.length];
    if (!peasant) return;
    this.selectUnits([peasant]);
    this.viewport.moveCamera(this.scene.getCenter(peasant));
  }

  /** @param {TargetingMode} mode */
  setTargetingMode(mode) {
    this.targetingMode = mode;
    this.viewport.canvas.classList.toggle("targeting", mode !== null);
    this.callbacks.onChange();
  }

  stopSelectedUnits() {
    this.callbacks.sendCommand({ type: "stop", units: this.selectedUnits.map((unit) => unit.id) });
    for (const unit of this.selectedUnits)
      this.#addMarker(this.scene.getCenter(unit), MARKER_COLORS.move);
  }

  /** Start placing a building, or queue a unit at the selected building with the shortest queue.
   * @param {UnitKind} kind */
  produceUnit(kind) {
    const { queues, unaffordable_reasons: unaffordableReasons } = /** @type {PlayerState} */ (
      this.playerState
    );
    if (unaffordableReasons[kind]) return this.callbacks.showToast(unaffordableReasons[kind]);
    if (!isMobile({ kind })) return this.setTargetingMode(kind);
    /** @param {UnitSprite} building */
    const getQueueLength = (building) =>
      (queues[building.id]?.length ?? 0) + Number(building.activity !== Activity.IDLE);
    const [producer] = this.selectedUnits
      .filter((unit) => this.scene.gameInfo.buildMenus[unit.kind]?.includes(kind))
      .sort((a, b) => getQueueLength(a) - getQueueLength(b));
    this.callbacks.sendCommand({ type: "train", unit: producer.id, kind });
    this.#addMarker(this.scene.getCenter(producer), MARKER_COLORS.move);
  }

  /** @param {KeyboardEvent} event @returns {boolean} Whether the key was handled. */
  handleKeyDown(event) {
    const digit = /^Digit(\d)$/.exec(event.code)?.[1];
    const isDoublePress =
      this.#lastKeyPress.code === event.code &&
      event.timeStamp - this.#lastKeyPress.timeStamp < DOUBLE_PRESS_MS;
    this.#lastKeyPress = { code: event.code, timeStamp: event.timeStamp };
    const key = event.ctrlKey || event.metaKey ? "" : event.key.toUpperCase();
    const kind = this.buildMenu[BUILD_HOTKEYS.indexOf(key)];
    if (digit && (!key || event.shiftKey)) {
      this.#controlGroups.set(digit, [...this.viewport.selectedIds]);
      this.callbacks.showToast(`Group ${digit} set`);
    } else if (digit) {
      this.selectUnits(
        this.ownUnits.filter((unit) => this.#controlGroups.get(digit)?.includes(unit.id)),
      );
      if (isDoublePress && this.selectedUnits.length)
        this.viewport.moveCamera(this.scene.getCenter(this.selectedUnits[0]));
    } else if (kind) this.produceUnit(kind);
    else if (key === "A" && this.selectedUnits.some(isMobile)) this.setTargetingMode("attack");
    else if (key === "S") this.stopSelectedUnits();
    else if (key === "F") this.selectUnits(this.soldiers);
    else if (key === "D") this.selectIdlePeasant();
    else if (key === "ESCAPE")
      this.selectUnits(this.targetingMode === null ? [] : this.selectedUnits);
    else return false;
    return true;
  }

  /** @param {PointerEvent} event */
  #handlePointerDown(event) {
    this.#pointerPosition = event;
    if (event.button === LEFT_BUTTON) this.#pointerDownEvent = event;
    else if (event.button === RIGHT_BUTTON && this.targetingMode !== null)
      this.setTargetingMode(null);
    else if (event.button === RIGHT_BUTTON)
      this.#commandSelectedUnits(this.viewport.getMapPosition(event));
  }

  /** @param {PointerEvent} event */
  #handlePointerUp(event) {
    const { viewport } = this;
    const downEvent = this.#pointerDownEvent;
    this.#pointerDownEvent = null;
    if (!downEvent) return;
    const dragPx = Math.hypot(event.clientX - downEvent.clientX, event.clientY - downEvent.clientY);
    const isDrag = dragPx > DRAG_THRESHOLD_PX;
    const isTouch = event.pointerType === "touch";
    const position = viewport.getMapPosition(event);
    const clickedUnit = this.scene.findSpriteAt(position);
    if (isDrag && isTouch) return;
    if (this.targetingMode === "attack")
      this.#commandSelectedUnits(position, { isAttackMove: true });
    else if (this.targetingMode !== null) this.#placeBuilding(this.targetingMode, position);
    else if (isDrag)
      this.#selectInRectangle(viewport.getMapPosition(downEvent), position, event.shiftKey);
    else if (isTouch && clickedUnit?.owner !== this.seat && this.selectedUnits.length)
      this.#commandSelectedUnits(position);
    else if (clickedUnit && event.shiftKey && viewport.selectedIds.has(clickedUnit.id)) {
      this.selectUnits(this.selectedUnits.filter((unit) => unit !== clickedUnit));
    } else {
      const addToSelection = event.shiftKey && (!clickedUnit || clickedUnit.owner === this.seat);
      this.selectUnits(clickedUnit ? [clickedUnit] : [], addToSelection);
    }
  }

  /** Select the mobile units between two corners or, if there are none, the buildings.
   * @param {Point} start @param {Point} end @param {boolean} addToSelection */
  #selectInRectangle(start, end, addToSelection) {
    /** @param {number} value @param {number} a @param {number} b */
    const isBetween = (value, a, b) =>
      Math.min(a, b) - SELECTION_MARGIN_TILES <= value &&
      value <= Math.max(a, b) + SELECTION_MARGIN_TILES;
    const enclosedUnits = this.ownUnits.filter((unit) => {
      const { x, y } = this.scene.getCenter(unit);
      return isBetween(x, start.x, end.x) && isBetween(y, start.y, end.y);
    });
    const mobileUnits = enclosedUnits.filter(isMobile);
    this.selectUnits(mobileUnits.length ? mobileUnits : enclosedUnits, addToSelection);
  }

  /** Return the tile that contains `position`, clamped to the map. @param {Point} position */
  #getTile(position) {
    const { width, height } = this.scene.gameInfo;
    return {
      x: clamp(Math.floor(position.x), 0, width - 1),
      y: clamp(Math.floor(position.y), 0, height - 1),
    };
  }

  /** Order the selection to move, harvest or attack. For buildings, set the rally point.
   * @param {Point} position */
  #commandSelectedUnits(position, { isAttackMove = false } = {}) {
    const { scene } = this;
    const mobileUnits = this.selectedUnits.filter(isMobile);
    const recipients = mobileUnits.length
      ? mobileUnits
      : this.selectedUnits.filter(({ kind }) => scene.gameInfo.buildMenus[kind]);
    if (!recipients.length) return;
    const tile = this.#getTile(position);
    const clickedUnit = scene.findSpriteAt(position);
    const enemy = clickedUnit && clickedUnit.owner !== this.seat ? clickedUnit : undefined;
    const isAttack = isAttackMove || Boolean(enemy);
    this.callbacks.sendCommand({
      type: "move",
      units: recipients.map((unit) => unit.id),
      ...tile,
      target: enemy && !enemy.isFogged ? enemy.id : null,
      attack_move: isAttack,
    });
    const isHarvest = isResource(scene.getTerrain(tile.x, tile.y));
    const color = MARKER_COLORS[isAttack ? "attack" : isHarvest ? "harvest" : "move"];
    this.#addMarker(enemy ? scene.getCenter(enemy) : { x: tile.x + 0.5, y: tile.y + 0.5 }, color);
    this.setTargetingMode(null);
  }

  /** Return the tiles that a building of `kind` would cover. Mobile units do not block a tile.
   * @param {UnitKind} kind @param {Point} centerTile */
  #getFootprint(kind, centerTile) {
    const { size } = rules.kinds[kind];
    return Array.from({ length: size * size }, (_, index) => {
      const x = centerTile.x + (index % size) - (size >> 1);
      const y = centerTile.y + Math.floor(index / size) - (size >> 1);
      const occupant = this.scene.findSpriteAt({ x: x + 0.5, y: y + 0.5 });
      const isWalkable = rules.terrain[this.scene.getTerrain(x, y)]?.walkable;
      return { x, y, isFree: isWalkable && (!occupant || isMobile(occupant)) };
    });
  }

  /** Order the nearest selected peasant to build. Peasants with a pending site come last.
   * @param {UnitKind} kind @param {Point} position */
  #placeBuilding(kind, position) {
    const tile = this.#getTile(position);
    /** @param {UnitSprite} peasant */
    const getCost = (peasant) => {
      const hasSite = this.playerState?.build_sites.some(
        ([, , , builderId]) => builderId === peasant.id,
      );
      const distance = Math.hypot(peasant.x - tile.x, peasant.y - tile.y);
      return distance + (hasSite ? BUSY_BUILDER_PENALTY_TILES : 0);
    };
    const [builder] = this.selectedUnits
      .filter((unit) => unit.kind === Kind.PEASANT)
      .sort((a, b) => getCost(a) - getCost(b));
    if (!this.#getFootprint(kind, tile).every(({ isFree }) => isFree))
      return this.callbacks.showToast("The site is blocked");
    if (builder) this.callbacks.sendCommand({ type: "build", unit: builder.id, kind, ...tile });
    this.#addMarker({ x: tile.x + 0.5, y: tile.y + 0.5 }, MARKER_COLORS.move);
    this.setTargetingMode(null);
  }

  /** @param {Point} position @param {string} color */
  #addMarker(position, color) {
    const now = performance.now();
    this.#markers = [
      ...this.#markers.filter((marker) => now - marker.createdAt < MARKER_DURATION_MS),
      { ...position, color, createdAt: now },
    ];
  }

  /** @param {CanvasRenderingContext2D} context @param {number} now */
  #drawForeground(context, now) {
    const cursor = this.viewport.getMapPosition(this.#pointerPosition);
    this.#drawBuildingSites(context, cursor);
    this.#drawRallyPoints(context);
    this.#drawMarkers(context, now);
    context.globalAlpha = 1;
    this.#drawSelectionRectangle(context, cursor);
  }

  /** @param {CanvasRenderingContext2D} context @param {Point} cursor */
  #drawBuildingSites(context, cursor) {
    const sites = [...(this.playerState?.build_sites ?? [])];
    if (typeof this.targetingMode === "number") {
      const tile = this.#getTile(cursor);
      sites.push([this.targetingMode, tile.x, tile.y]);
      for (const { x, y, isFree } of this.#getFootprint(this.targetingMode, tile)) {
        context.fillStyle = isFree ? "#ffffff66" : "#e0301ec0";
        context.fillRect(x + 0.04, y + 0.04, 0.92, 0.92);
      }
    }
    context.globalAlpha = 0.5;
    for (const [kind, x, y] of sites) {
      const { size } = rules.kinds[kind];
      drawUnit(context, kind, this.seat, [x - (size >> 1), y - (size >> 1), size]);
    }
  }

  /** @param {CanvasRenderingContext2D} context */
  #drawRallyPoints(context) {
    for (const building of this.selectedUnits) {
      const rallyPoint = this.playerState?.rally_points[building.id];
      if (!rallyPoint) continue;
      const center = this.scene.getCenter(building);
      Object.assign(context, { globalAlpha: 0.8, strokeStyle: "white", lineWidth: 0.05 });
      context.beginPath();
      context.moveTo(center.x, center.y);
      context.arc(rallyPoint[0] + 0.5, rallyPoint[1] + 0.5, 0.12, 0, 2 * Math.PI);
      context.stroke();
    }
  }

  /** @param {CanvasRenderingContext2D} context @param {number} now */
  #drawMarkers(context, now) {
    for (const { x, y, color, createdAt } of this.#markers) {
      const progress = clamp((now - createdAt) / MARKER_DURATION_MS, 0, 1);
      Object.assign(context, {
        globalAlpha: 1 - progress ** 2,
        strokeStyle: color,
        lineWidth: 0.12,
      });
      context.beginPath();
      context.arc(x, y, 0.7 - 0.5 * progress, 0, 2 * Math.PI);
      context.stroke();
    }
  }

  /** @param {CanvasRenderingContext2D} context @param {Point} cursor */
  #drawSelectionRectangle(context, cursor) {
    const downEvent = this.#pointerDownEvent;
    if (!downEvent || downEvent.pointerType === "touch" || this.targetingMode !== null) return;
    const { x, y } = this.viewport.getMapPosition(downEvent);
    Object.assign(context, {
      fillStyle: "#ffffff26",
      strokeStyle: "white",
      lineWidth: 1.5 / this.viewport.scale,
    });
    context.fillRect(x, y, cursor.x - x, cursor.y - y);
    context.strokeRect(x, y, cursor.x - x, cursor.y - y);
  }
}
