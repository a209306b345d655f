"""Everything that runs an epic. No user interface lives here."""
