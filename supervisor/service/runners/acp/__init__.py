"""Agents that speak the Agent Client Protocol, through a client that runs in their pane."""
