"""Whatever gives predictions: a trained or saved model, a formula or a column."""
