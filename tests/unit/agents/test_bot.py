import pytest

from rts_arena.agents import Bot, BotAgent, Ending
from rts_arena.arena import play_match
from rts_arena.game import Action, Order, Outcome, Reward


@pytest.fixture(scope="module")
def finished_bots():
    """The bot instances of a five-game match in which nobody acts."""
    bots = []

    class RecordingBot(Bot):
        observation, actions, reward = None, "basic", Reward(weights={"step": 2})

        def __init__(self):
            self.inputs = []

        def act(self, view):
            self.inputs.append((view.step, view.reward, len(view.mask)))

        def finish(self, result):
            self.result = result
            bots.append(self)

    play_match([BotAgent(RecordingBot), "idle"], games=5, concurrent=2)
    return bots


def test_bot_agent_creates_one_bot_per_game(finished_bots):
    # Each entry is (step index, reward, action count).
    expected_inputs = [(0, 0, 6)] + [(step_index, 2, 6) for step_index in range(1, 200)]
    assert [bot.inputs for bot in finished_bots] == [expected_inputs] * 5


def test_bot_receives_result(finished_bots):
    assert {bot.result.outcome for bot in finished_bots} == {Outcome.OUT_OF_TIME}
    assert {bot.result.ending for bot in finished_bots} == {Ending.TIME_LIMIT}
    assert {bot.result.reward for bot in finished_bots} == {2}


def test_simulate_predicts_movement():
    predicted_units, actual_units = [], []

    class LookaheadBot(Bot):
        def act(self, view):
            (unit,) = view.mine
            if view.step == 0:
                game = view.simulate()
                game.advance(10)
                game.order(view.seat, [Order.command(unit.id, 5, 4)])
                game.advance(1 + 2 * 11)
                predicted_units.append(game.units[unit.id].tolist())
                yield Order.command(unit.id, 5, 4)
            if view.step == 3:
                actual_units.append(unit.tolist())

    result = play_match([BotAgent(LookaheadBot), "idle"], games=2, concurrent=1)
    assert result.standings[0].forfeits == 0
    assert len(actual_units) == 2
    assert predicted_units == actual_units


@pytest.mark.parametrize(
    ("action_set", "output"),
    [
        ("full", 16),
        ("full", 2.0),
        ("full", "left"),
        ("basic", Action.BUILD_0),
        ("orders", 3),
        ("orders", [(1, 0, 2, 2)]),
        ("orders", [Order.command(0, 1.5, 2)]),
        ("orders", [Order.command(0, 2**40, 2)]),
        ("orders", iter(lambda: Order.attack(0, 1), None)),
    ],
)
def test_invalid_output_forfeits_and_prints_error_once(action_set, output, capsys):
    class InvalidBot(Bot):
        actions = action_set

        def act(self, view):
            return output

    standing = play_match([BotAgent(InvalidBot), "idle"], games=4).standings[0]
    assert standing.forfeits_by_cause == {"illegal reply": 4}
    assert capsys.readouterr().err.count("InvalidBot") == 1


def test_exception_forfeits_only_its_game(capsys):
    class FailingBot(Bot):
        def act(self, view):
            return [] if 1 / view.seat else None  # Raises ZeroDivisionError in seat 0.

    standing = play_match([BotAgent(FailingBot), "idle"], games=4).standings[0]
    assert standing.forfeits == 2
    assert standing.draws == 2
    assert "1 / view.seat" in capsys.readouterr().err
