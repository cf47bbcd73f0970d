"""Simulated stars, from stellar models to the rows of a catalogue."""
