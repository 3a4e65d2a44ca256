"""What the next lab will see, how much shift a model can bear, and what would help."""
