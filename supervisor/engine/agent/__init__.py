"""What is done with an agent: turns, reports, dialogs and restarts."""
