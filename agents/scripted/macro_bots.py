"""Five rule-based bots for the full game: one policy with five sets of parameters.

A macro action is a high-level command, such as "attack", that the environment expands into unit
orders. The bots use only the `overview` observation and the `macro` action set, so a network with
the same interface can imitate them.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rts_arena.agents.base import Step
from rts_arena.agents.scripted.baselines import ScriptedAgent
from rts_arena.game.interface import Interface
from rts_arena.game.layouts import OVERVIEW_SCALES, Macro, Overview, Side
from rts_arena.game.rules import STATS, Kind
from rts_arena.game.scenarios import Scenario
from rts_arena.game.seeds import uniform

type FloatArray = NDArray[np.float64]
type Rule = tuple[Macro, NDArray[np.bool_]]
"""A macro action, and its condition [games]."""

_PEASANT_STRENGTH = 0.55  # Relative to a soldier.
_MAX_POPULATION = 36
_TARGET_LUMBER = 600
_LATE_GAME_TIME = 150  # 255 is the time limit. After this time, the bot attacks to avoid a draw.


class MacroBotParameters(NamedTuple):
    """The strategy of a `MacroBot`. Strength is measured in soldiers."""

    target_peasants: float
    """The final number of peasants."""
    peasants_before_barracks: float
    """The number of peasants before the first barracks, unless the enemy has a barracks."""
    target_town_halls: float
    peasants_per_barracks: float
    """The number of peasants required for each additional barracks."""
    lumber_fraction: float
    """The fraction of the peasants that harvest lumber when the bot has no lumber."""
    archer_fraction: float
    """The fraction of the soldiers that are archers."""
    soldier_ratio: float
    """Training soldiers takes priority while the bot has fewer than this per enemy soldier."""
    min_attack_strength: float
    attack_ratio: float
    """The minimum ratio of the bot's strength to the enemy's defense for starting an attack."""
    retreat_ratio: float
    """The ratio of the bot's strength to the enemy's defense at which it ends an attack."""
    arm_peasants_ratio: float
    """Peasants fight when intruder strength exceeds this multiple of the soldiers at home."""
    attacks_with_peasants: bool = False


# Tuned against each other on training maps. The bundled league's results in docs/league.md were
# measured against these values, so measure them again after any change.
MACRO_BOT_PARAMETERS = {
    "rusher": MacroBotParameters(
        target_peasants=18,
        peasants_before_barracks=17.8,
        target_town_halls=2.93,
        peasants_per_barracks=3.1,
        lumber_fraction=0.2,
        archer_fraction=0,
        soldier_ratio=0.05,
        min_attack_strength=8,
        attack_ratio=1.39,
        retreat_ratio=0.76,
        arm_peasants_ratio=1.19,
        attacks_with_peasants=True,
    ),
    "pusher": MacroBotParameters(
        target_peasants=16.3,
        peasants_before_barracks=4,
        target_town_halls=2,
        peasants_per_barracks=7,
        lumber_fraction=0.22,
        archer_fraction=0,
        soldier_ratio=1.27,
        min_attack_strength=4,
        attack_ratio=0.8,
        retreat_ratio=0,
        arm_peasants_ratio=0.29,
    ),
    "archer": MacroBotParameters(
        target_peasants=15.1,
        peasants_before_barracks=4,
        target_town_halls=1,
        peasants_per_barracks=4.6,
        lumber_fraction=0.25,
        archer_fraction=1,
        soldier_ratio=1.5,
        min_attack_strength=4.8,
        attack_ratio=0.55,
        retreat_ratio=0.8,
        arm_peasants_ratio=0.14,
    ),
    "greedy": MacroBotParameters(
        target_peasants=19.9,
        peasants_before_barracks=8,
        target_town_halls=2.31,
        peasants_per_barracks=4.1,
        lumber_fraction=0.05,
        archer_fraction=0.84,
        soldier_ratio=0.49,
        min_attack_strength=8.1,
        attack_ratio=1.14,
        retreat_ratio=0.58,
        arm_peasants_ratio=0,
    ),
    "turtle": MacroBotParameters(
        target_peasants=15.5,
        peasants_before_barracks=5.4,
        target_town_halls=1,
        peasants_per_barracks=5.4,
        lumber_fraction=0.23,
        archer_fraction=1,
        soldier_ratio=1.4,
        min_attack_strength=17,
        attack_ratio=1.68,
        retreat_ratio=0.9,
        arm_peasants_ratio=0.15,
    ),
}


class _SideSummary:
    """The unit counts of the player or of its enemies. `features` is [games, `Side` columns]."""

    def __init__(self, features: FloatArray) -> None:
        self.features = features
        self.soldiers = features[:, Side.FOOTMEN] + features[:, Side.ARCHERS]
        self.peasants = features[:, Side.PEASANTS]
        self.intruder_strength = (
            features[:, Side.INTRUDING_SOLDIERS]
            + _PEASANT_STRENGTH * features[:, Side.INTRUDING_PEASANTS]
        )

    def count_with_pending(self, column: Side) -> FloatArray:
        """Return [games]: the unit count in `column`, plus the unfinished units of that kind."""
        return np.array(self.features[:, column] + self.features[:, column + Side.COMING_PEASANTS])

    def count_soldiers_with_pending(self) -> FloatArray:
        return self.count_with_pending(Side.FOOTMEN) + self.count_with_pending(Side.ARCHERS)


class MacroBot(ScriptedAgent):
    """Takes the action of the first rule whose condition holds and whose action is unmasked."""

    def __init__(self, parameters: MacroBotParameters) -> None:
        self._parameters = parameters

    def interface(self, scenario: Scenario) -> Interface:
        return Interface(observation="overview", actions="macro")

    def act(self, step: Step) -> NDArray[np.int64]:
        overview = step.observation["overview"] / OVERVIEW_SCALES
        player = _SideSummary(overview[:, Overview.MINE :])
        enemy = _SideSummary(overview[:, Overview.THEIRS :])
        timing_jitter = 0.85 + 0.3 * uniform(step.seeds, 0)  # Makes the attack time unpredictable.
        stance, arm_peasants = self._select_stance(overview, player, enemy, timing_jitter)
        harvest_rules = self._get_harvest_rules(overview, player)
        rules = [
            *((macro, stance == macro) for macro in (Macro.ATTACK, Macro.DEFEND)),
            (Macro.ARM_PEASANTS, arm_peasants),
            *((macro, condition & ~arm_peasants) for macro, condition in harvest_rules),
            *_apply_gold_budget(self._get_production_rules(overview, player, enemy), overview),
        ]
        actions = np.full(len(step), Macro.NO_ACTION.value)
        for macro, condition in reversed(rules):
            actions[condition & step.masks[:, macro]] = macro
        return actions

    def _select_stance(
        self,
        overview: FloatArray,
        player: _SideSummary,
        enemy: _SideSummary,
        timing_jitter: FloatArray,
    ) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
        """Return each game's stance (ATTACK or DEFEND), and whether its peasants fight."""
        parameters = self._parameters
        peasant_strength = parameters.attacks_with_peasants * _PEASANT_STRENGTH
        strength = player.soldiers + peasant_strength * player.peasants
        # A defender's peasants also fight, and its new soldiers spawn near the battle.
        pending_soldiers = enemy.count_soldiers_with_pending() - enemy.soldiers
        defense = enemy.soldiers + 0.5 * pending_soldiers + 0.7 * _PEASANT_STRENGTH * enemy.peasants

        is_late_game = overview[:, Overview.TIME] > _LATE_GAME_TIME
        is_population_capped = (overview[:, Overview.SPARE_FOOD] == 0) & (
            player.soldiers + player.peasants >= _MAX_POPULATION
        )
        is_ready = strength >= parameters.min_attack_strength * timing_jitter
        is_ready &= strength >= parameters.attack_ratio * defense
        is_ready |= (strength > 2 * defense + 1) | (is_late_game & (strength >= 0.8 * defense))
        is_ready |= is_population_capped
        is_attacking = overview[:, Overview.ATTACKING] > 0
        continue_attack = is_attacking & (strength > parameters.retreat_ratio * defense)
        attack = continue_attack | (is_ready & (enemy.intruder_strength == 0))

        home_soldiers = player.soldiers - player.features[:, Side.INTRUDING_SOLDIERS]
        is_outnumbered = enemy.intruder_strength > parameters.arm_peasants_ratio * home_soldiers
        are_peasants_armed = overview[:, Overview.ARMED] > 0
        arm_to_defend = (is_outnumbered | are_peasants_armed) & (enemy.intruder_strength > 0)
        arm_peasants = np.where(attack, parameters.attacks_with_peasants, arm_to_defend)
        return np.where(attack, Macro.ATTACK, Macro.DEFEND), arm_peasants

    def _get_harvest_rules(self, overview: FloatArray, player: _SideSummary) -> list[Rule]:
        gold, lumber = overview[:, Overview.GOLD], overview[:, Overview.LUMBER]
        lumber_shortage = np.clip(1 - lumber / _TARGET_LUMBER + (gold > 1200), 0, 1.5)
        lumber_shortage *= lumber < _TARGET_LUMBER
        target_lumber_workers = np.maximum(
            self._parameters.lumber_fraction * player.peasants * lumber_shortage,
            (lumber < 100) & (player.peasants >= 4),
        )
        lumber_workers = overview[:, Overview.ON_OTHER]
        builders = overview[:, Overview.SITING_TOWN_HALL : Overview.MINE].sum(axis=1)
        has_free_peasants = player.features[:, Side.PEASANTS_OFF_WORK] > builders
        has_free_peasants |= overview[:, Overview.ARMED] > 0
        return [
            (Macro.LUMBER, lumber_workers < target_lumber_workers - 0.4),
            (Macro.GOLD, has_free_peasants | (lumber_workers > target_lumber_workers + 0.9)),
        ]

    def _get_production_rules(
        self, overview: FloatArray, player: _SideSummary, enemy: _SideSummary
    ) -> list[Rule]:
        """Return the training and building rules, highest priority first."""
        parameters, features = self._parameters, player.features
        peasants = player.count_with_pending(Side.PEASANTS)
        archers = player.count_with_pending(Side.ARCHERS)
        soldiers = player.count_with_pending(Side.FOOTMEN) + archers
        town_halls = player.count_with_pending(Side.TOWN_HALLS)
        barracks = player.count_with_pending(Side.BARRACKS)
        spare_food = overview[:, Overview.SPARE_FOOD]

        in_training = features[:, Side.COMING_PEASANTS : Side.COMING_TOWN_HALLS]
        has_idle_town_hall = features[:, Side.TOWN_HALLS] > in_training[:, 0]
        has_idle_barracks = features[:, Side.BARRACKS] > in_training[:, 1:].sum(axis=1)
        production_buildings = features[:, Side.TOWN_HALLS] + features[:, Side.BARRACKS]
        is_below_population_cap = peasants + soldiers < _MAX_POPULATION

        needs_soldiers = soldiers < parameters.soldier_ratio * enemy.count_soldiers_with_pending()
        prefers_archer = archers < parameters.archer_fraction * (soldiers + 1) - 0.49
        prefers_archer &= overview[:, Overview.LUMBER] >= 50
        needs_town_hall = (town_halls < parameters.target_town_halls) & (peasants >= 4)
        needs_first_barracks = (peasants >= parameters.peasants_before_barracks) | (
            enemy.count_with_pending(Side.BARRACKS) * parameters.soldier_ratio >= 1
        )
        needs_more_barracks = (peasants >= parameters.peasants_per_barracks * (barracks + 1)) | (
            overview[:, Overview.GOLD] > 1500
        )
        return [
            (Macro.TOWN_HALL, town_halls == 0),
            (Macro.PEASANT, has_idle_town_hall & (peasants < 4)),
            (Macro.FARM, (spare_food == 0) & is_below_population_cap),
            (Macro.ARCHER, has_idle_barracks & needs_soldiers & prefers_archer),
            (Macro.FOOTMAN, has_idle_barracks & needs_soldiers & ~prefers_archer),
            (Macro.BARRACKS, (barracks == 0) & needs_first_barracks),
            (Macro.PEASANT, has_idle_town_hall & (peasants < parameters.target_peasants)),
            (Macro.TOWN_HALL, needs_town_hall & ~needs_soldiers),
            (Macro.ARCHER, has_idle_barracks & prefers_archer),
            (Macro.FOOTMAN, has_idle_barracks & ~prefers_archer),
            (Macro.FARM, (spare_food < production_buildings) & is_below_population_cap),
            (Macro.BARRACKS, needs_more_barracks & (barracks > 0) & (barracks < 7)),
        ]


def _apply_gold_budget(rules: list[Rule], overview: FloatArray) -> list[Rule]:
    """Restrict each production rule to the gold that the rules before it have not reserved.

    A rule reserves its cost if its condition holds and the player lacks at most 100 lumber for it.
    """
    remaining_gold, lumber = overview[:, Overview.GOLD].copy(), overview[:, Overview.LUMBER]
    affordable_rules = []
    for macro, condition in rules:
        cost = STATS[Kind[macro.name]]
        affordable_rules.append((macro, condition & (remaining_gold >= cost["gold"])))
        remaining_gold -= cost["gold"] * (condition & (lumber + 100 >= cost["lumber"]))
    return affordable_rules
