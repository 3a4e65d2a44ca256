"""The language of terms, and the columns that they add to a design."""
