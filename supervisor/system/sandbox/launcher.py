"""What the two small programs round a sandbox share. They need only the standard library.

    warden (outside: the proxy, signals) > bwrap > first_process (inside: the ports, the commands) > command

Each sandbox has both, so they import next to nothing: `socket` and `signal` would double their start.
"""

# Variables travel under this prefix, so that one like LD_PRELOAD acts on nothing outside the sandbox.
INSIDE = "FOR_WAVEDECKS_SANDBOX_"
PLAN = "WAVEDECK_WARDEN"  # The variable that holds the warden's orders.
LINE = "WAVEDECK_LINE"  # The variable that names the first process's socket to the warden.
TERMINAL = ("TERM", "TERM_PROGRAM", "TERM_PROGRAM_VERSION")  # Whoever makes the terminal sets these.
GRACE = 2.0
