"""Neural networks and the agents that run them. Every module in this package imports torch."""
