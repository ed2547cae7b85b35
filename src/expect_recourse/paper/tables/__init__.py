"""From scores to the result tables."""
