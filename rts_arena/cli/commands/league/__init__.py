"""`rts league`: league training and its status."""
