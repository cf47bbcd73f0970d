"""Fitting and judging models. The only scikit-learn fits."""
