version: 1
name: small
base: duel
map: arena.txt
max_steps: 30
options: {start_gold: 900}
