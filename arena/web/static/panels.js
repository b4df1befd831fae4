// The sidebar of a game: players, the selection, production queues and command buttons.

import { createPortrait, createResourceLabel, createSeatBadge, rules } from "./assets.js";
import {
  capitalize,
  createButton,
  createDiv,
  createElement,
  createSpan,
  formatInteger,
  renderIfChanged,
} from "./dom.js";
import { BUILD_HOTKEYS, isMobile } from "./input.js";
import { Activity } from "./types.js";

/** @import {Child} from "./dom.js" */
/** @import {InputController} from "./input.js" */
/** @import {Frame, GameInfo, PlayerState, PlayerStats, Unit, UnitKind} from "./types.js" */

export const IS_TOUCH_DEVICE = matchMedia("(pointer: coarse)").matches;

/** For each discrete action set, the hotkey of each action index. @type {Record<string, string>} */
export const ACTION_HOTKEYS = { macro: "QWERTYUIOASDFGHJ", full: ",.ADWXQEZCFH123" };

/** @param {PlayerStats} player @param {GameInfo} gameInfo */
export function createResourceLabels(player, gameInfo) {
  const { gold, lumber, eaten: foodUsed, food: foodCapacity } = player;
  return [
    createResourceLabel("gold", formatInteger(gold)),
    createResourceLabel("lumber", formatInteger(lumber)),
    createResourceLabel("food", `${foodUsed}/${Math.min(foodCapacity, gameInfo.foodLimit)}`),
  ];
}

/** @param {GameInfo} gameInfo @param {Frame} frame
 * @param {(seat: number) => Child | Child[]} createDetails */
export const createPlayerRows = (gameInfo, frame, createDetails) =>
  gameInfo.names.map((name, seat) =>
    createDiv(
      `player ${frame.players[seat].defeated ? "defeated" : ""}`,
      createSeatBadge(seat),
      createSpan("name", name),
      createDiv("detail", createDetails(seat)),
    ),
  );

/** A disabled button stays clickable, so that `onClick` can show why the command is unavailable.
 * @param {string} hotkey @param {Child[]} label @param {() => void} onClick */
function createCommandButton(hotkey, label, onClick, isDisabled = false) {
  const button = createButton(
    [...label, hotkey && createElement("kbd", {}, hotkey)],
    onClick,
    "command",
  );
  button.ariaDisabled = String(isDisabled);
  return button;
}

/** @param {Unit} unit */
function describeActivity({ activity, trainingKind, progressPercent, harvestX }) {
  if (trainingKind) return `Training ${rules.kinds[trainingKind].name}, ${progressPercent}%`;
  if (activity === Activity.SPAWNING) return `Under construction, ${progressPercent}%`;
  if (harvestX >= 0 || activity === Activity.HARVESTING) return "Harvesting";
  if (activity === Activity.COMBAT) return "Fighting";
  return activity === Activity.WALKING ? "Walking" : "Idle";
}

/** @param {Unit} unit */
export function createUnitCard(unit) {
  const { name, health: maxHealth } = rules.kinds[unit.kind];
  const details = createDiv(
    "",
    createElement("b", {}, capitalize(name)),
    createDiv("", `${unit.health} / ${maxHealth} health`),
    createDiv("muted", describeActivity(unit)),
  );
  return createDiv("unit-card", createPortrait(unit.kind, unit.owner), details);
}

/** The command panel for the `orders` action set. */
export class OrdersPanel {
  #selection = createDiv("selection");
  #queue = createDiv("queue");
  #commands = createDiv("commands");
  #shortcuts = createDiv("shortcuts");
  elements = [this.#selection, this.#queue, this.#commands, this.#shortcuts];

  /** @param {InputController} input @param {PlayerState} playerState */
  renderPanel(input, playerState) {
    this.#renderSelection(input);
    this.#renderQueue(input, playerState);
    this.#renderCommands(input, playerState);
    this.#renderShortcuts(input);
  }

  /** @param {InputController} input */
  #renderSelection(input) {
    const { scene, viewport, seat } = input;
    const units = [...scene.sprites.values()].filter(({ id }) => viewport.selectedIds.has(id));
    const dependencies = units.map((unit) =>
      units.length > 1 ? unit.id : [unit.id, unit.health, describeActivity(unit)],
    );
    renderIfChanged(this.#selection, dependencies, () => {
      if (units.length === 1) return createUnitCard(units[0]);
      if (!units.length)
        return createDiv(
          "muted",
          IS_TOUCH_DEVICE
            ? "Tap a unit, then tap its destination."
            : "Click a unit, or drag to select several. Then right click to move, harvest or attack.",
        );
      return [...new Set(units.map((unit) => unit.kind))].map((kind) => {
        const unitsOfKind = units.filter((unit) => unit.kind === kind);
        const label = [createPortrait(kind, seat), `×${unitsOfKind.length}`];
        return createButton(label, () => input.selectUnits(unitsOfKind), "unit-group");
      });
    });
  }

  /** @param {InputController} input @param {PlayerState} playerState */
  #renderQueue(
    { selectedUnits, seat, callbacks },
    { queues, unaffordable_reasons: unaffordableReasons },
  ) {
    const entries = selectedUnits.flatMap(({ id }) =>
      (queues[id] ?? []).map((kind) => ({ buildingId: id, kind })),
    );
    const isStalled = selectedUnits.some(({ id, trainingKind }) => queues[id] && !trainingKind);
    const stallReason = isStalled && unaffordableReasons[entries[0].kind];
    renderIfChanged(this.#queue, [entries, stallReason], () => [
      ...entries.map(({ buildingId, kind }) => {
        const button = createButton(createPortrait(kind, seat), () =>
          callbacks.sendCommand({ type: "train", unit: buildingId, kind: null }),
        );
        button.title = "Queued. Click to remove one unit from the queue.";
        return button;
      }),
      stallReason && createDiv("disabled-reason", stallReason),
    ]);
  }

  /** @param {InputController} input @param {PlayerState} playerState */
  #renderCommands(input, { unaffordable_reasons: unaffordableReasons }) {
    const { buildMenu, targetingMode, seat } = input;
    const canMove = input.selectedUnits.some(isMobile);
    const reasons = buildMenu.map((kind) => unaffordableReasons[kind]);
    renderIfChanged(this.#commands, [buildMenu, reasons, canMove, targetingMode], () => [
      ...buildMenu.map((kind, index) => {
        const { name, gold, lumber } = rules.kinds[kind];
        const reason = reasons[index];
        const text = createDiv(
          "command-text",
          createElement("b", {}, capitalize(name)),
          createDiv(
            "price",
            createResourceLabel("gold", gold),
            lumber > 0 && createResourceLabel("lumber", lumber),
          ),
          reason && createDiv("disabled-reason", reason),
        );
        const button = createCommandButton(
          BUILD_HOTKEYS[index],
          [createPortrait(kind, seat), text],
          () => input.produceUnit(kind),
          Boolean(reason),
        );
        button.ariaPressed = String(targetingMode === kind);
        return button;
      }),
      canMove &&
        createDiv(
          "shortcuts",
          createCommandButton("A", ["Attack"], () => input.setTargetingMode("attack")),
          createCommandButton("S", ["Stop"], () => input.stopSelectedUnits()),
        ),
    ]);
  }

  /** @param {InputController} input */
  #renderShortcuts(input) {
    const soldierCount = input.soldiers.length;
    const idleCount = input.idlePeasants.length;
    const selectArmy = () => input.selectUnits(input.soldiers);
    renderIfChanged(this.#shortcuts, [soldierCount, idleCount], () => [
      createCommandButton("F", [`Army ${soldierCount}`], selectArmy, !soldierCount),
      createCommandButton("D", [`Idle ${idleCount}`], () => input.selectIdlePeasant(), !idleCount),
    ]);
  }
}

/**
 * Render one button per action of a discrete action set.
 * @param {Element} element @param {string} actionSet @param {PlayerState} playerState
 * @param {UnitKind[]} buildMenu The unit types that the selected unit can produce.
 * @param {(action: number) => void} onAction
 */
export function renderActionButtons(element, actionSet, playerState, buildMenu, onAction) {
  const { action_mask: actionMask, queued_actions: queuedActions } = playerState;
  /** Return the action's name. "build 0" becomes "build town hall", according to `buildMenu`.
   * @param {number} action */
  const getLabel = (action) =>
    rules.actions[actionSet][action].replace(
      /(?<=^build )\d/,
      (menuIndex) => rules.kinds[buildMenu[Number(menuIndex)]]?.name ?? "…",
    );
  renderIfChanged(element, [actionMask, queuedActions, buildMenu], () =>
    [...ACTION_HOTKEYS[actionSet]].map((hotkey, action) => {
      const isMasked = !actionMask[action];
      const button = createCommandButton(
        hotkey,
        [capitalize(getLabel(action))],
        () => onAction(action),
        isMasked,
      );
      button.title = isMasked ? "This action currently has no effect" : "";
      button.ariaPressed = String(queuedActions.includes(action));
      return button;
    }),
  );
}
