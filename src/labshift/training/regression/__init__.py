"""What a fitted regression says: its ratios, tests and curves."""
