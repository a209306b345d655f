"""Turns DOT files into a checked graph."""
