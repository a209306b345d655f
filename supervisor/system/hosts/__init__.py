"""Other machines: how each kind is reached, and what is sent there."""
