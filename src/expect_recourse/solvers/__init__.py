"""The solvers behind the methods."""
