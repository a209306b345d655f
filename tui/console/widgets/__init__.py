"""The parts of the screens. Each shows the state, and none changes it."""
