"""The Nash equilibrium of a payoff matrix: the mixture of agents that no single agent beats."""

import numpy as np
from numpy.typing import NDArray

_MIN_PROBABILITY = 1e-9  # Smaller values are rounding errors of the solver.


def compute_nash_mixture(payoff: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return each agent's probability [agents] in the equilibrium.

    If there are several equilibria, as when two agents are identical, return the equilibrium whose
    largest probability is smallest.

    Args:
        payoff: [agents, agents]: the row agent's mean score against the column agent, from 0 to 1.
    """
    from scipy.optimize import linprog  # Slow to import.

    advantage, agent_count = payoff - 0.5, len(payoff)
    # The variables are the probabilities, then an upper bound on them, which is the objective.
    # The constraints are `advantage @ probabilities <= 0` and `probabilities <= bound`.
    constraints = np.block(
        [
            [advantage, np.zeros((agent_count, 1))],
            [np.eye(agent_count), -np.ones((agent_count, 1))],
        ]
    )
    objective = np.eye(agent_count + 1)[-1]
    solution = linprog(
        objective, A_ub=constraints, b_ub=np.zeros(2 * agent_count), A_eq=[1 - objective], b_eq=[1]
    )
    assert solution.x is not None, solution.message  # A symmetric zero-sum game has a solution.
    probabilities = np.where(solution.x[:-1] > _MIN_PROBABILITY, solution.x[:-1], 0)
    return np.array(probabilities / probabilities.sum())
