"""Finds the ways in which a change may weaken the checks that judge it."""
