"""Measures of performance that allow for censoring."""
