// Types of the JSON messages that the server sends, and the engine's enum values.
// A seat is a player slot, identified by its index from 0. A step is `Rules.ticksPerStep` ticks.

/** A unit type: one of the values of `Kind`. Buildings are also units.
 * @typedef {number} UnitKind */

/**
 * The constants of one `UnitKind`.
 * @typedef {object} UnitStats
 * @property {string} name
 * @property {number} size Side length, in tiles.
 * @property {number} moves 1 for a mobile unit, and 0 for a building.
 * @property {number} health Maximum health.
 * @property {number} range Attack range, in tiles.
 * @property {number} gold Gold cost.
 * @property {number} lumber Lumber cost.
 */

/**
 * @typedef {object} PlayerStats
 * @property {number} gold
 * @property {number} lumber
 * @property {number} food Food capacity.
 * @property {number} eaten Food in use.
 * @property {number} selected Id of the unit that the `full` action set controls.
 * @property {number} defeated 1 if the player is defeated, and 0 otherwise.
 * @property {number} gathered_gold Multiply by `GameInfo.loadValue` for the amount of gold.
 * @property {number} gathered_lumber Multiply by `GameInfo.loadValue` for the amount of lumber.
 * @property {number} damage_done
 * @property {number} damage_taken
 * @property {number} units_created
 */

/**
 * @typedef {{tilePx: number, variantCount: number, terrain: Record<number, number>,
 *   hitEffectColumn: number, units: Record<UnitKind, number>, rowsPerSeat: number}} SheetLayout
 * @typedef {{kinds: Record<UnitKind, UnitStats>,
 *   terrain: Record<number, {name: string, walkable: boolean}>, actions: Record<string, string[]>,
 *   colors: string[], ticksPerSecond: number, ticksPerStep: number, sheet: SheetLayout}} Rules
 * @typedef {{scenario: string, width: number, height: number, maxSteps: number, names: string[],
 *   fog: boolean, foodLimit: number, loadValue: number,
 *   buildMenus: Record<UnitKind, UnitKind[]>}} GameInfo
 * @typedef {{tick: number, units: number[][], players: PlayerStats[], terrain: string,
 *   visibility?: Record<number, string>}} Frame
 * @typedef {{game_info: GameInfo, result: string, frames: Frame[]}} ReplayData
 * @typedef {{kind: "probabilities" | "Q-values", labels: string[],
 *   steps: [action: number, scores: (number | null)[]][]}} PolicyOutputs
 */

/**
 * @typedef {{agent: string, outcome: string, place: number, forfeit: string}} SeatSummary
 *   `place` is the rank, from 1.
 * @typedef {{id: number, tournament: string, scenario: string, steps: number, played_at: number,
 *   seats: SeatSummary[], text: string}} GameSummary
 * @typedef {{game_info: GameInfo, seat: number | null, action_set: string | null,
 *   can_control: boolean, signed_in: boolean, seat_keys: Record<number, string>}} HelloMessage
 * @typedef {{unaffordable_reasons: Record<UnitKind, string>, queues: Record<number, UnitKind[]>,
 *   build_sites: number[][], rally_points: Record<number, number[]>, action_mask: boolean[],
 *   queued_actions: number[], notice: [sequenceNumber: number, text: string]}} PlayerState
 *   `unaffordable_reasons` says why the player cannot afford a unit type, or is "". `queues` and
 *   `rally_points` are keyed by building id. A build site is `[kind, x, y, builderId]`.
 * @typedef {{id: string, scenario: string, names: string[], state: string, tick: number,
 *   fog: boolean}} LiveGameSummary
 * @typedef {LiveGameSummary & {frame: Frame, speed: number, disconnected_seats: number[],
 *   missed_steps: Record<number, number>, player_state: PlayerState | null,
 *   result: GameSummary | null, error: string,
 *   rematch: [gameId: string, seatKey: string] | null}} LiveGameState
 */

/**
 * @typedef {{id: number, name: string, elo: number, low: number, high: number, games: number,
 *   score: number, anchored: boolean, forfeits: number, withdrawn: boolean}} Rating
 *   `low` and `high` bound the 95% confidence interval. `anchored` is whether games connect the
 *   agent to the random agent, which is rated 0.
 * @typedef {{name: string, scores: number[], games: number[], nash: number}} PayoffRow
 *   `nash` is the agent's probability in the Nash equilibrium of the payoff matrix.
 * @typedef {{scenario: string, games: number, ratings: Rating[], payoff: PayoffRow[],
 *   scenarios: string[]}} Leaderboard
 * @typedef {{name: string, scenario: string, state: string, error: string, games: number,
 *   planned: number, decisions_per_s: number, created_at: number,
 *   struck: boolean}} TournamentReport
 *   `struck` is whether its games are excluded from the ratings.
 * @typedef {{name: string, label: string, kind: string, owner: string, observation: string,
 *   actions: string, registered_at: number, retired: boolean, rating: Rating | null}} AgentVersion
 *   `kind` is "person" for a human. A `retired` version plays no more games.
 * @typedef {{name: string, group: string, elo: number | null}} Opponent
 * @typedef {{name: string, seats: number, fog: boolean, generated: boolean}} ScenarioSummary
 * @typedef {{entrant: string, maps: Record<string, number>,
 *   scenarios: ScenarioSummary[]}} LobbyData
 *   `entrant` is the signed-in user's name, or "" for the arena's owner. `maps` holds the maximum
 *   number of seats of each built-in map.
 */

/** @typedef {{x: number, y: number}} Point */

/**
 * A decoded row of `Frame.units`.
 * @typedef {object} Unit
 * @property {number} id
 * @property {number} owner The owner's seat.
 * @property {UnitKind} kind
 * @property {number} x
 * @property {number} y
 * @property {number} health
 * @property {number} activity One of the values of `Activity`.
 * @property {number} targetId Id of the unit under attack, or -1.
 * @property {UnitKind} trainingKind Type of the unit in production, or 0.
 * @property {number} progressPercent Progress of production or construction.
 * @property {number} cargoType 0 for no cargo, 1 for gold, 2 for lumber and 3 for stone.
 * @property {number} harvestX X of the tile being harvested, or -1.
 * @property {Point} nextPosition Predicted position at the next frame, in tiles.
 */

/**
 * Renders a page into `main`. Its requests, timers and listeners stop when `signal` aborts.
 * @typedef {(main: HTMLElement, query: URLSearchParams, signal: AbortSignal) => Promise<void>} Page
 */

/** Sends a command to the server over a live game's WebSocket.
 * @typedef {(command: {type: string, [field: string]: unknown}) => void} SendCommand */

export const Kind = { PEASANT: 1, TOWN_HALL: 3, BARRACKS: 4, FOOTMAN: 5, FARM: 6, ARCHER: 7 };
export const Activity = { SPAWNING: 1, WALKING: 2, HARVESTING: 4, BUILDING: 5, COMBAT: 6, IDLE: 8 };
export const Terrain = { GRASS: 2, LUMBER: 6, GOLD: 7, STONE: 8 };

/** @param {number[]} row A row of `Frame.units`. @returns {Unit} */
export function decodeUnit(row) {
  const [
    id,
    owner,
    kind,
    x,
    y,
    health,
    activity,
    targetId,
    trainingKind,
    progressPercent,
    cargoType,
    harvestX,
    nextX,
    nextY,
  ] = row;
  return {
    id,
    owner,
    kind,
    x,
    y,
    health,
    activity,
    targetId,
    trainingKind,
    progressPercent,
    cargoType,
    harvestX,
    nextPosition: { x: nextX, y: nextY },
  };
}
