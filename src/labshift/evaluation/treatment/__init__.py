"""How well markers select patients for a treatment."""
