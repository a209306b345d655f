"""Whole epics under seeded faults at random instants: `python -m tests.chaos [RUNS [FIRST_SEED]]`."""
