"""The browser client, and the HTTP and WebSocket adapters of `ArenaService` that it calls."""
