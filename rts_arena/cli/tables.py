"""Standings, ratings and payoff matrices as text tables."""

from collections.abc import Sequence

from rts_arena.arena.results import Standing
from rts_arena.arena.sprt import SprtResult
from rts_arena.cli.output import print_result, print_table
from rts_arena.league.leaderboard import Leaderboard, Rating


def print_standings(standings: Sequence[Standing], sprt: SprtResult | None) -> None:
    """Print each agent's results.

    Args:
        standings: The results, one per agent.
        sprt: The result of a sequential probability ratio test (SPRT), if any. Its verdict and
            log-likelihood ratio (LLR) are printed below the table.
    """
    header = ["agent", "wins", "draws", "losses", "forfeits", "score", "95% interval", "mean place"]
    rows = [header] + [
        [
            standing.name,
            *map(str, (standing.wins, standing.draws, standing.losses, standing.forfeits)),
            f"{standing.score:.3f}",
            f"{standing.low:.3f} to {standing.high:.3f}",
            f"{standing.mean_place:.2f}",
        ]
        for standing in standings
    ]
    seat_count = len(standings[0].score_by_seat)
    shows_mean_rank = seat_count > 2
    print_table(rows if shows_mean_rank else [row[:-1] for row in rows])
    if sprt:
        lower_bound, upper_bound = sprt.bounds
        verdict_prefix = "" if sprt.verdict == "undecided" else f"{standings[0].name} is "
        print_result()
        print_result(
            f"SPRT: {verdict_prefix}{sprt.verdict}; "
            f"LLR {sprt.llr:.2f} ({lower_bound:.2f}, {upper_bound:.2f})"
        )


def print_faults(standings: Sequence[Standing]) -> None:
    """Print the forfeit causes and the first fault of each agent that forfeited a game."""
    for standing in standings:
        if standing.forfeits:
            causes = ", ".join(
                f"{count} by {cause}" for cause, count in standing.forfeits_by_cause.items()
            )
            suffix = ", and was withdrawn" if standing.withdrawn else ""
            print_result()
            print_result(
                f"{standing.name} forfeited {causes}{suffix}. First fault: {standing.fault}"
            )


def format_rating(rating: Rating) -> str:
    """Return, for example, `Elo 512 (480 to 544) after 1,200 games`."""
    return f"Elo {round(rating.elo)} ({_format_interval(rating)}) after {rating.games:,} games"


def print_ratings(ratings: Sequence[Rating]) -> None:
    """Print the Elo table. A rating is anchored if a chain of games connects it to `random`."""
    is_any_anchored = any(rating.anchored for rating in ratings)
    rows = [["agent", "Elo", "95% interval", "margin", "games", "forfeits", ""]]
    for rating in ratings:
        notes = ["not anchored"] if is_any_anchored and not rating.anchored else []
        notes += ["withdrawn"] if rating.withdrawn else []
        rows.append(
            [
                _format_label(rating),
                str(round(rating.elo)),
                _format_interval(rating),
                f"{rating.margin:.0f}",
                f"{rating.games:,}",
                f"{rating.forfeits:,}",
                ", ".join(notes),
            ]
        )
    print_table(rows)
    if not all(rating.anchored for rating in ratings):
        unanchored = "the agents that are not anchored" if is_any_anchored else "these agents"
        print_result()
        print_result(
            f"No games connect {unanchored} to random, so each connected group has a mean Elo of 0."
        )


def print_payoff_matrix(leaderboard: Leaderboard) -> None:
    """Print each agent's score against each other agent, and its weight in the Nash mixture."""
    ranks = range(1, len(leaderboard.payoff) + 1)
    rows = [["score of row against column", *map(str, ranks), "Nash"]]
    for rank, payoff, rating in zip(ranks, leaderboard.payoff, leaderboard.ratings, strict=True):
        scores = [
            f"{score:.2f}" if game_count else "-"
            for score, game_count in zip(payoff.scores, payoff.games, strict=True)
        ]
        rows.append([f"{rank} {_format_label(rating)}", *scores, f"{payoff.nash:.2f}"])
    print_table(rows)


def _format_interval(rating: Rating) -> str:
    return f"{round(rating.low)} to {round(rating.high)}"


def _format_label(rating: Rating) -> str:
    suffix = f"@{rating.version}"
    return rating.name if rating.version == 1 else rating.name.removesuffix(suffix) + suffix
