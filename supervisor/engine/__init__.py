"""Every decision, with no I/O: state, an input and the time give events and jobs."""
