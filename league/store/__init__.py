"""The SQLite store of agents, tournaments and games. All SQL is in this package.

The store enforces data integrity only. Permissions and quotas are in `arena.authorization`.
"""
