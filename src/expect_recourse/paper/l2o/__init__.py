"""The experiments on learning to optimize."""
