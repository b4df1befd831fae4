version: 1
name: kept
agents: [hunter, random]
scenario: scenario.yaml
games: 4
