"""The store of agents and games, and the ratings, leaderboards and matchmaking built on it."""
