"""What is stored, and the snapshot of the settings and board that goes with it."""
