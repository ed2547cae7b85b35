"""Compiled inner loops. numba loads slowly, so each is imported where it is first needed."""
