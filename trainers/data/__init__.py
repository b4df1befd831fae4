"""Datasets of recorded games: the file format, recording, and conversion to and from Minari."""
