"""The named formulas that model files refer to. Logarithms are decimal."""
