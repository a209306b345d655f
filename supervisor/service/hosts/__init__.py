"""Work folders on other machines: the worker that runs there, and the supervisor's side of it."""
