"""The running supervisor: its loop, jobs, store, socket and client."""
