"""Agents over gRPC.

The arena's side is `client` (`RemoteAgent`), `stream`, `launchers`, `process` and
`checkpoint_server`. The agent's side is `service`, `session`, `batching`, `checkpoint_cache` and
`__main__`. Both sides use `codec`.
"""
