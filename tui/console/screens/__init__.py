"""The main screen, and the modal screens that open over it."""
