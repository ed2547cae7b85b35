"""The solver for linear models."""
