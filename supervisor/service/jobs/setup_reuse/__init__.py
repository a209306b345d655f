"""Spares a gate its setup, when what setup depends on has not changed."""
