"""Rendering with Pillow: procedurally drawn sprites, single frames and animated GIFs."""
