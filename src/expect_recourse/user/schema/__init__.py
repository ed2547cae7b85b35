"""The columns of a user's table, and their rules."""
