"""The task lists of Spec Kit, Kiro, OpenSpec and Ralph. A list is an epic, and its parts are tickets."""
