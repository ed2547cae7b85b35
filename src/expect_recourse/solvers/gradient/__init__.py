"""The solver for models with a gradient."""
