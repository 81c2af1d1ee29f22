"""The machine itself: its health, its budgets and its service."""
