"""The ways in which an agent is spoken to."""
