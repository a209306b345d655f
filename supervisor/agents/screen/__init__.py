"""Reads a capture of an agent's screen: its state, its dialogs, and the keys that answer them."""
