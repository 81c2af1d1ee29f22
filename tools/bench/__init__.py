"""The benchmarks. `python -m tools.bench --help` says how to run them, and `suites.py` how to add one."""
