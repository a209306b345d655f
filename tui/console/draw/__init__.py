"""Functions from the state to styled lines, for the widgets to show."""
