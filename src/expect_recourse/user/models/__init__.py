"""What a user's model is, whom it approves, and its form in the core."""
