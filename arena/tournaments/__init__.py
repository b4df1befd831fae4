"""Stored, resumable tournaments."""
