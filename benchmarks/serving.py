"""Throughput of a Decision Transformer behind the agent service."""

import tempfile
from dataclasses import replace
from pathlib import Path

import torch
from cpu_affinity import pin_to_one_core

from rts_arena.agents.checkpoint import Header, PolicyIOSpec, TransformerSpec, save_checkpoint
from rts_arena.agents.neural.transformer import DecisionTransformer
from rts_arena.arena import play_match
from rts_arena.game import Interface, Map, Options, load_scenario

STEPS_PER_GAME = 200


@pin_to_one_core()
def measure_transformer_decision_rate(game_count: int) -> float:
    """Return decisions per second of a model whose context is the whole game.

    The model has the size used in Eike and Alves's thesis (2023). The arena and the service share
    one core.
    """
    # With a wall between the players and no gold, every game reaches the step limit.
    map_rows = list(load_scenario("duel").map.rows)
    map_rows[4] = map_rows[5] = "#" * 10
    scenario = replace(load_scenario("duel", Map(tuple(map_rows))), options=Options(start_gold=0))
    io_spec = PolicyIOSpec.from_scenario(scenario, Interface())
    network_spec = TransformerSpec(
        width=128,
        layers=3,
        heads=1,
        context=STEPS_PER_GAME,
        max_steps=STEPS_PER_GAME,
        return_scale=1,
        target_return=1,
        temperature=1,
    )
    header = Header(
        learner="gadt",
        scenario=scenario.to_config(),
        command="",
        steps=0,
        io_spec=io_spec,
        network=network_spec,
    )
    torch.manual_seed(0)
    state_dict = DecisionTransformer(io_spec, network_spec).state_dict()
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "thesis-size.safetensors")
        save_checkpoint(path, header, {name: tensor.numpy() for name, tensor in state_dict.items()})
        result = play_match(
            [str(path), "random"], scenario, games=game_count, concurrent=game_count
        )
    assert (result.steps == STEPS_PER_GAME).all()
    return float(result.steps[:, 0].sum()) / result.seconds
