"""Command implementations. A module is imported only when one of its commands runs.

Commands share a module only if they need the same imports, because imports dominate start-up time.
"""
