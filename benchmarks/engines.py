"""Each bundled agent's score on our engine and on DeepRTS: `python benchmarks/engines.py`."""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

from formatting import print_header, print_row

from rts_arena.arena import play_match

MATCH_SETTINGS = {"games": 300, "seed": 6001, "in_process": True}
SCENARIOS = ("simple1v1", "random1v1", "full1v1", "harvest")
ENGINES = ("arena", "deeprts")


def evaluate_return(learner: str, scenario: str, engine: str) -> str:
    """Return the mean return and its standard error, formatted for the table."""
    result = play_match([learner], scenario, engine=engine, **MATCH_SETTINGS)
    mean, standard_error = result.compute_mean_return()
    return f"{mean:.1f} ± {standard_error:.1f}"


def evaluate_duel(learner: str, engine: str) -> str:
    """Return the score against `random` and its interval, formatted for the table."""
    standing = play_match([learner, "random"], engine=engine, **MATCH_SETTINGS).standings[0]
    return f"{standing.score:.2f} ({standing.low:.2f} to {standing.high:.2f})"


def main() -> None:
    print_header("", "engine", *SCENARIOS, "duel, against `random`")
    for learner in ("ddqn", "dt", "gadt", "ppo"):
        for engine in ENGINES:
            returns = [evaluate_return(learner, scenario, engine) for scenario in SCENARIOS]
            duel_score = evaluate_duel(learner, engine) if learner in ("ddqn", "gadt") else ""
            print_row(f"`{learner}`", engine, *returns, duel_score)


if __name__ == "__main__":
    main()
