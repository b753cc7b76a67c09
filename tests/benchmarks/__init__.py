"""Benchmarks. `python -m tests.benchmarks --help` lists them."""
