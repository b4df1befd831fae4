"""League training, as in AlphaStar (Vinyals et al., 2019).

Learners start from a behavior-cloned policy and train with PPO. A main agent trains against the
whole league, and an exploiter trains to find weaknesses of a main agent or of the league. The
frozen players are the initial policy, the learners' snapshots, and fixed players such as scripted
bots. The champion is the strongest frozen player at the end.
"""
