"""Whether a saved model applies to a new lab's sites and rows."""
