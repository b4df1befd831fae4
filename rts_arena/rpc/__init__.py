"""gRPC addresses, channels, servers and TLS, shared by the agent service and the arena service."""
