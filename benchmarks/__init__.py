"""Each feature timed beside its baseline: `python -m benchmarks --help`."""
