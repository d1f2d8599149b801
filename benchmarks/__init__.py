"""Measures ecgen beside its peers. `python -m benchmarks` runs them all; see docs/figures.md."""
