"""From a recipe and some rows to a trained model."""
