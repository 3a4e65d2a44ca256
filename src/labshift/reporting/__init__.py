"""What a result says, and how it is shown."""
