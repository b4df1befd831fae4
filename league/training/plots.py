"""A league's report, as one PNG image."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rts_arena.common.files import open_atomically
from rts_arena.game.rules import Kind
from rts_arena.league.training.status import LeagueStatus, PlayerStatus

_ROLES = ["fixed", "start", "main", "main-exploiter", "league-exploiter"]
# The Okabe-Ito palette, which is colorblind-safe.
_COLORS = ["#999999", "#CC79A7", "#0072B2", "#D55E00", "#009E73", "#E69F00"]
_ROLE_COLORS = dict(zip(_ROLES, _COLORS, strict=False))
_MAX_PLAYER_ROWS = 80
_RATINGS_HEIGHT_INCHES = 3.4


def draw_report(status: LeagueStatus, path: Path) -> None:
    """Write Elo over time, and each player's payoffs, Nash probability and units, to `path`."""
    player_indices = _select_player_rows(status.players)
    players = [status.players[index] for index in player_indices]
    heights = _RATINGS_HEIGHT_INCHES, max(0.2 * len(players), 2.5) + 1.8
    figure = Figure((13, sum(heights)), dpi=100, layout="constrained")
    figure.suptitle(f"{status.name}: {status.minutes:.1f} minutes, {status.steps:,} steps")
    grid = figure.add_gridspec(2, height_ratios=heights)
    top_figure, bottom_figure = (figure.add_subfigure(grid[row]) for row in range(2))
    _draw_ratings(top_figure.subplots(), status)
    payoff_axes, mixture_axes, unit_axes = bottom_figure.subplots(
        1, 3, sharey=True, width_ratios=(6, 1.3, 3.5)
    )
    _draw_payoff_matrix(payoff_axes, status, player_indices)
    _draw_nash_mixture(mixture_axes, players)
    _draw_unit_counts(unit_axes, players)
    with open_atomically(path) as file:
        figure.savefig(file, format="png")


def _select_player_rows(players: list[PlayerStatus]) -> list[int]:
    """Return the indices of at most `_MAX_PLAYER_ROWS` players to plot, sorted by role.

    Players in the Nash mixture are selected first, and then the players with the highest Elo.
    """
    best_first = sorted(
        range(len(players)), key=lambda index: (players[index].nash == 0, -players[index].elo)
    )
    return sorted(
        best_first[:_MAX_PLAYER_ROWS], key=lambda index: (_ROLES.index(players[index].role), index)
    )


def _draw_ratings(axes: Axes, status: LeagueStatus) -> None:
    rated_players = [player for player in status.players if player.games]
    for role, color in _ROLE_COLORS.items():
        if players := [player for player in rated_players if player.role == role]:
            minutes, elo, upper_bounds = np.array(
                [(player.minutes, player.elo, player.high) for player in players]
            ).T
            axes.errorbar(
                minutes, elo, upper_bounds - elo, fmt="o", color=color, ms=4, lw=1, label=role
            )
    for learner in status.learners:
        if learner.role == "main":
            snapshots = [player for player in rated_players if player.learner == learner.name]
            axes.plot(
                [snapshot.minutes for snapshot in snapshots],
                [snapshot.elo for snapshot in snapshots],
                _ROLE_COLORS["main"],
                linewidth=1,
            )
    for player in status.players:
        if player.name == status.champion:
            label = "champion" if status.finished else "leader"
            axes.annotate(label, (player.minutes, player.high), ha="center", va="bottom")
    axes.set(xlabel="minutes", ylabel="Elo relative to the initial policy")
    axes.margins(y=0.1)
    axes.grid(alpha=0.3)
    if axes.containers:
        axes.legend(fontsize="small", loc="center left", bbox_to_anchor=(1, 0.5))


def _draw_payoff_matrix(axes: Axes, status: LeagueStatus, player_indices: list[int]) -> None:
    matrix = np.array(status.payoff, np.float64)[np.ix_(player_indices, player_indices)]
    axes.set_facecolor("#bbbbbb")
    image = axes.imshow(matrix, cmap="RdBu", vmin=0, vmax=1, aspect="auto")
    axes.figure.colorbar(image, ax=axes, aspect=40, pad=0.01)
    names = [status.players[index].name.removeprefix(f"{status.name}-") for index in player_indices]
    axes.set_yticks(range(len(names)), names, fontsize="small", parse_math=False)
    axes.set_xticks(range(len(names)), names, fontsize="small", parse_math=False, rotation=90)
    axes.set_title("Score of row against column (gray: no games)")


def _draw_nash_mixture(axes: Axes, players: list[PlayerStatus]) -> None:
    colors = [_ROLE_COLORS[player.role] for player in players]
    axes.barh(np.arange(len(players)), [player.nash for player in players], color=colors)
    axes.set_title("Nash mixture")


def _draw_unit_counts(axes: Axes, players: list[PlayerStatus]) -> None:
    bar_offsets = np.zeros(len(players))
    for kind, color in zip(Kind, _COLORS, strict=True):
        counts = [player.builds.get(kind.name.lower(), 0) for player in players]
        label = kind.name.lower().replace("_", " ")
        axes.barh(np.arange(len(players)), counts, left=bar_offsets, color=color, label=label)
        bar_offsets += counts
    axes.set_title("Units produced per game")
    axes.legend(fontsize="small", ncols=3, loc="upper center", bbox_to_anchor=(0.5, -0.05))
