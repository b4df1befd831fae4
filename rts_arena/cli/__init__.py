"""The `rts` command. `command_table.py` lists the commands, and `commands/` implements them."""
