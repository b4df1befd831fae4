"""`rts record` and `rts dataset`."""
