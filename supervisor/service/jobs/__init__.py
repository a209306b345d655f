"""Does the engine's jobs. Each may be run again after a crash, and adopts what its first run did."""
