"""The results in "Mastering DeepRTS with Transformers" (Eike and Alves, 2023).

Each tuple is in the order of `SCENARIOS`. DT is the Decision Transformer, and GADT the Genetic
Algorithm Decision Transformer.
"""

SCENARIOS = ("simple1v1", "random1v1", "full1v1", "harvest")

# Tables 5.1, 5.2 and 5.6.
RETURNS = {
    "random": (-47.93, -40.29, 18.17, -147.1),
    "ddqn": (28.89, 54.37, 28.01, -295.6),
    "dt": (46.12, 64.04, 73.53, -44.01),
    "gadt": (63.20, -2.296, 123.3, 280.5),
}
# Table 5.3.
DT_RETURNS_BY_DATASET = {
    "random": (-50, -44.65, 73.53, -142.0),
    "mixed": (29.29, 51.06, -35.28, -44.01),
    "pretrained": (46.12, 64.04, -2.781, -71.57),
}
# Table 5.4, for all scenarios except harvest.
WIN_RATES = {"ddqn": (0.70, 0.78, 0.13), "dt": (0.82, 0.94, 0.28), "gadt": (0.83, 0.27, 0.32)}
# Table 5.5, for harvest only.
GATHERED_RESOURCES = {"ddqn": 1.2, "dt": 19.53, "gadt": 71.99}
