"""Turns the state and a size into lines, and notes in the state what is in view and how far it scrolls."""
