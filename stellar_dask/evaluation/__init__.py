"""Scoring models: on your reference stars, and against the published sources."""
