"""From held-out predictions to tidy tables of results."""
