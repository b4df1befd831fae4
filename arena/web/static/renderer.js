// Draws the units of a scene. All coordinates and lengths are in tiles.

import { drawHitEffect, drawUnit, rules } from "./assets.js";
import { Activity } from "./types.js";

/** @import {Scene, UnitSprite} from "./scene.js" */

const OUTLINE_COLOR = "#2b2230";
/** Indexed by `Unit.cargoType`. */
const CARGO_COLORS = ["", "#ffd23e", "#a06a3c", "#c3c9d2"];
const HIT_EFFECT_MS = 220;
const DEATH_FADE_MS = 600;

/** @param {CanvasRenderingContext2D} context @param {Scene} scene
 * @param {Set<number>} selectedIds @param {number} now */
export function drawSprites(context, scene, selectedIds, now) {
  for (const sprite of scene.dyingSprites) {
    const { size } = rules.kinds[sprite.kind];
    const progress = Math.min((now - sprite.diedAt) / DEATH_FADE_MS, 1);
    context.globalAlpha = 0.7 * (1 - progress);
    drawUnit(context, sprite.kind, sprite.owner, [sprite.x, sprite.y + 0.2 * progress, size]);
  }
  const drawList = [...scene.sprites.values()].map((sprite) => ({
    sprite,
    ...scene.getPosition(sprite, now),
  }));
  // Buildings are drawn first and then mobile units, each from top to bottom.
  drawList.sort(
    (a, b) => rules.kinds[a.sprite.kind].moves - rules.kinds[b.sprite.kind].moves || a.y - b.y,
  );
  for (const { sprite, x, y } of drawList)
    drawBody(context, scene, sprite, [x, y], selectedIds.has(sprite.id), now);
  context.globalAlpha = 1;
  for (const { sprite, x, y } of drawList) {
    drawCombatEffects(context, scene, sprite, now);
    drawStatusBars(context, sprite, [x, y], selectedIds.has(sprite.id));
  }
}

/**
 * Return a phase in [0, 1) that cycles once per step and stops while the game is paused. The
 * phase is offset by the unit's id, so that adjacent units do not move in sync.
 * @param {Scene} scene @param {UnitSprite} sprite @param {number} now
 */
function getAnimationPhase(scene, sprite, now) {
  const progress = Math.min((now - scene.frameStartedAt) / scene.frameDurationMs, 1);
  return (progress + (sprite.id % 7) / 7) % 1;
}

/** @param {CanvasRenderingContext2D} context @param {Scene} scene @param {UnitSprite} sprite
 * @param {number[]} position @param {boolean} isSelected @param {number} now */
function drawBody(context, scene, sprite, [x, y], isSelected, now) {
  const { size, moves: isMobile } = rules.kinds[sprite.kind];
  const oscillation = Math.sin(2 * Math.PI * getAnimationPhase(scene, sprite, now));
  context.globalAlpha = 1;
  if (isSelected || isMobile) {
    context.beginPath();
    if (isMobile) context.ellipse(x + 0.5, y + 0.84, 0.44, 0.19, 0, 0, 2 * Math.PI);
    else context.roundRect(x + 0.04, y + 0.04, size - 0.08, size - 0.08, 0.2);
    context.lineWidth = isSelected ? 0.09 : 0.06;
    context.strokeStyle = isSelected ? "white" : rules.colors[sprite.owner];
    context.stroke();
  }
  if (sprite.activity === Activity.SPAWNING)
    context.globalAlpha = 0.35 + 0.005 * sprite.progressPercent;
  else if (sprite.isFogged || scene.frame?.players[sprite.owner].defeated)
    context.globalAlpha = 0.6;
  if (!isMobile) return drawUnit(context, sprite.kind, sprite.owner, [x, y, size]);
  const { startPosition, endPosition, activity } = sprite;
  const isMoving = endPosition.x !== startPosition.x || endPosition.y !== startPosition.y;
  const isWorking = activity === Activity.COMBAT || activity === Activity.HARVESTING;
  context.save();
  context.translate(x + 0.5, y + 0.9 - (isMoving ? 0.06 * Math.abs(oscillation) : 0));
  context.scale(sprite.facesLeft ? -1 : 1, 1);
  if (isWorking && !isMoving) context.rotate(0.16 * oscillation);
  drawUnit(context, sprite.kind, sprite.owner, [-0.55, -1, 1.1]);
  if (sprite.cargoType) {
    context.beginPath();
    context.roundRect(-0.42, -0.46, 0.26, 0.26, 0.08);
    Object.assign(context, {
      fillStyle: CARGO_COLORS[sprite.cargoType],
      strokeStyle: OUTLINE_COLOR,
      lineWidth: 0.035,
    });
    context.fill();
    context.stroke();
  }
  context.restore();
}

/** Draw the hit effect of a recently damaged unit, and the arrow of a ranged attacker.
 * @param {CanvasRenderingContext2D} context @param {Scene} scene @param {UnitSprite} sprite
 * @param {number} now */
function drawCombatEffects(context, scene, sprite, now) {
  const { x, y } = scene.getCenter(sprite, now);
  if (now - sprite.hitAt < HIT_EFFECT_MS) drawHitEffect(context, [x - 0.5, y - 0.5, 1]);
  const target = scene.sprites.get(sprite.targetId);
  if (!target || rules.kinds[sprite.kind].range < 2) return;
  const targetCenter = scene.getCenter(target, now);
  const [dx, dy] = [targetCenter.x - x, targetCenter.y - y];
  const tailFraction = getAnimationPhase(scene, sprite, now);
  const tipFraction = tailFraction + 0.4 / (Math.hypot(dx, dy) || 1);
  context.beginPath();
  context.moveTo(x + dx * tailFraction, y + dy * tailFraction);
  context.lineTo(x + dx * tipFraction, y + dy * tipFraction);
  Object.assign(context, { strokeStyle: OUTLINE_COLOR, lineWidth: 0.06 });
  context.stroke();
}

/** Draw the health bar and the production progress bar.
 * @param {CanvasRenderingContext2D} context @param {UnitSprite} sprite
 * @param {number[]} position @param {boolean} isSelected */
function drawStatusBars(context, sprite, [x, y], isSelected) {
  const { size, health: maxHealth } = rules.kinds[sprite.kind];
  const healthFraction = sprite.health / maxHealth;
  /** @param {number} top @param {number} fraction @param {string} color */
  const drawBar = (top, fraction, color) => {
    context.fillStyle = OUTLINE_COLOR;
    context.fillRect(x + size * 0.12, top, size * 0.76, 0.15);
    context.fillStyle = color;
    context.fillRect(x + size * 0.12 + 0.03, top + 0.03, (size * 0.76 - 0.06) * fraction, 0.09);
  };
  if (healthFraction < 1 || isSelected) {
    const color = healthFraction > 0.5 ? "#7ee06a" : healthFraction > 0.25 ? "#ffd23e" : "#f2543d";
    drawBar(y - 0.2, healthFraction, color);
  }
  if (sprite.trainingKind || sprite.activity === Activity.SPAWNING)
    drawBar(y + size - 0.2, sprite.progressPercent / 100, "#8fd3ff");
}
