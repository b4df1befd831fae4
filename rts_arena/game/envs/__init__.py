"""`MultiAgentVectorEnv`, and its Gymnasium and PettingZoo adapters."""
