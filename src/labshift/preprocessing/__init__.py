"""Steps that are learned from training rows, each with its settings and its saved form."""
