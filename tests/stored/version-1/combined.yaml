version: 1
opening: ddqn.safetensors
then: dt.safetensors
at_step: 5
