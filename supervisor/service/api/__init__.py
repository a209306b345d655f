"""What clients use: the calls, their results, and starting a supervisor."""
