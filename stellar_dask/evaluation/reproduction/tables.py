"""The paper's Tables 1 to 4, one value to a row, with the published one beside ours."""

import math

import pandas as pd

from stellar_dask.evaluation.reproduction.experiments import (
    DEFAULT,
    LOG_LINEAR_TERMS,
    RANDOM,
    REFIT,
    TORRES,
    Case,
    Experiments,
    top_tenth,
)
from stellar_dask.inference.paper import ALL_INPUTS, INPUT_SETS, TARGETS
from stellar_dask.training.paper import STACK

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

INPUT_LABELS = {"teff": "Teff", "luminosity": "L", "feh": "[Fe/H]", "logg": "log g"}
SIMULATION_NOTE = "No test of extrapolation: its simulated stars cover the test range"
REFIT_NOTE = "The published value is for the relations of Moya+2018, not for this refit"
_UNPUBLISHED = (math.nan, math.nan)
_UNPUBLISHED_METRICS = {"MRD": _UNPUBLISHED, "MARD": _UNPUBLISHED}


def inputs_label(inputs: tuple[str, ...]) -> str:
    return " + ".join(INPUT_LABELS[name] for name in inputs)


def table_1(experiments: Experiments) -> pd.DataFrame:
    """Mean absolute error on the random split."""
    return _errors(experiments, TABLE_1, dict.fromkeys(TARGETS, RANDOM))


def table_2(experiments: Experiments) -> pd.DataFrame:
    """Mean absolute error on the top tenth."""
    splits = {target: top_tenth(target) for target in TARGETS}
    table = _errors(experiments, TABLE_2, splits)
    return table.assign(note=table["model"].map({DEFAULT: SIMULATION_NOTE}))


def table_3(experiments: Experiments) -> pd.DataFrame:
    """Relative errors by input set."""
    return pd.DataFrame(
        {"model": model, "inputs": inputs_label(inputs), **row}
        for model in (STACK, DEFAULT)
        for inputs, printed in TABLE_3.items()
        for row in _relative_errors(
            experiments,
            model,
            inputs,
            printed if model == STACK else _UNPUBLISHED_METRICS,
        )
    )


def table_4(experiments: Experiments) -> pd.DataFrame:
    """Relative errors of the stacks and of empirical relations."""
    models = {
        STACK: TABLE_3[ALL_INPUTS],
        REFIT: TABLE_4_RELATIONS,
        TORRES: _UNPUBLISHED_METRICS,
        DEFAULT: _UNPUBLISHED_METRICS,
    }
    table = pd.DataFrame(
        {"model": model, **row}
        for model, printed in models.items()
        for row in _relative_errors(experiments, model, ALL_INPUTS, printed)
    )
    return table.assign(note=table["model"].map({REFIT: REFIT_NOTE}))


def search_table(experiments: Experiments) -> pd.DataFrame:
    """What each grid search chose."""
    return pd.DataFrame(
        {
            "model": case.model,
            "split": case.split,
            "target": case.target,
            "chosen": ", ".join(f"{k}={v}" for k, v in outcome.chosen.items()),
        }
        for case, outcome in experiments.outcomes.items()
        if outcome.chosen
    )


def relation_table(experiments: Experiments) -> pd.DataFrame:
    """The coefficients of the refitted relations."""
    weights = {f"log_{k}": v.coefficients for k, v in experiments.relations.items()}
    return pd.DataFrame({"term": LOG_LINEAR_TERMS, **weights})


def _errors(
    experiments: Experiments,
    printed: dict[str, tuple[float, float]],
    splits: dict[str, str],
) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "model": model,
            "target": target,
            "published": value,
            "ours": experiments.accuracy(Case(splits[target], model, target)).mae,
        }
        for model, values in (printed | {DEFAULT: _UNPUBLISHED}).items()
        for target, value in zip(TARGETS, values, strict=True)
    )


def _relative_errors(
    experiments: Experiments,
    model: str,
    inputs: tuple[str, ...],
    printed: dict[str, tuple[float, float]],
) -> list[dict[str, object]]:
    return [
        {
            "target": target,
            "metric": metric,
            "published": values[at],
            "ours": getattr(
                experiments.accuracy(Case(RANDOM, model, target, inputs)),
                metric.lower(),
            ),
        }
        for at, target in enumerate(TARGETS)
        for metric, values in printed.items()
    ]
