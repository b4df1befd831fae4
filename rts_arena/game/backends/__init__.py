"""The simulators behind `MultiAgentVectorEnv`: our engine, the original DeepRTS and CartPole."""
