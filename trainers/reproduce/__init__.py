"""`rts reproduce`: the experiments of two papers, their runner, and the results page.

The papers are the thesis "Mastering DeepRTS with Transformers" (Eike and Alves, 2023), and
Upadhyay et al. (2019) on CartPole.
"""
