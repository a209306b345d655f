"""One module a tracker, behind one protocol."""
