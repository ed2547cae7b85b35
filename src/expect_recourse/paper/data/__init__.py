"""From raw files to the tables that the models are trained on."""
