"""A mass, a radius and a type for every star in a Gaia-like catalogue."""

__version__ = "0.1.0"
