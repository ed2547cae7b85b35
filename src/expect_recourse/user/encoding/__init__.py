"""Between the user's cells and the core's tensors."""
