"""Errors, files and configuration, shared by all packages."""
