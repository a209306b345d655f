"""Dictionaries for the parts of the state that grow, so that a step need not go through them."""
