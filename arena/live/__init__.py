"""Real-time games between humans and bots, for the browser client.

A seat is a player slot, identified by its index. A seat key is the secret in a human player's link,
which grants control of that seat. A spectator is a client without a seat.
"""
