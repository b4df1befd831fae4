"""Rating mathematics."""
