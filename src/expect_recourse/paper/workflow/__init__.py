"""What the Snakemake rules and their jobs need."""
