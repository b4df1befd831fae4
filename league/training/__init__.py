"""The state and statistics of league training. The training loop is in `trainers.league`."""
