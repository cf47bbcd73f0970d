"""The figures that Moya & López-Sastre 2022 print, to set beside ours."""

from stellar_dask.inference.paper import INPUT_SETS

# Mean absolute error in solar units, as (mass, radius).
TABLE_1 = {
    "LR": (0.075, 0.128),
    "BRR": (0.075, 0.128),
    "RT": (0.069, 0.076),
    "RF": (0.062, 0.069),
    "SVR": (0.063, 0.050),
    "kNN": (0.065, 0.093),
    "NN": (0.050, 0.049),
    "Stacking": (0.049, 0.048),
}
TABLE_2 = {
    "LR": (0.17, 0.56),
    "BRR": (0.17, 0.56),
    "RT": (0.25, 0.84),
    "RF": (0.27, 0.77),
    "SVR": (0.41, 0.22),
    "kNN": (0.27, 0.80),
    "NN": (0.17, 0.26),
    "Stacking": (0.16, 0.19),
}

# Per cent, as (mass, radius).
TABLE_3 = dict(
    zip(
        INPUT_SETS,
        [
            {"MRD": (0.6, 0.4), "MARD": (4.1, 2.3)},
            {"MRD": (0.8, 2.1), "MARD": (4.3, 5.8)},
            {"MRD": (1.5, 0.7), "MARD": (6.1, 3.2)},
            {"MRD": (1.5, 1.3), "MARD": (6.6, 5.1)},
        ],
        strict=True,
    )
)
TABLE_4_RELATIONS = {"MRD": (4.3, -0.25), "MARD": (8.4, 5.3)}
