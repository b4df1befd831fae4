"""RTS Arena: train, serve and rank agents for DeepRTS."""

__version__ = "0.1.0"
