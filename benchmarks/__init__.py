"""Timings beside the peers. Each ``suite_*.py`` has a ``run()`` that yields rows of the table."""
