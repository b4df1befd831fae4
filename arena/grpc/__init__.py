"""The gRPC adapter of `ArenaService`, and its clients. `proto/arena.proto` is the protocol."""
