"""One reader for each model library. A file in this folder that defines one is found by itself."""
