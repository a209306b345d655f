"""Tickets, and the plan that sorts them into waves."""
