"""The map from a new lab's scale to the home lab's."""
