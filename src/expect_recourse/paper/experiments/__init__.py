"""Train the models, run the methods and score their plans."""
