"""How many labs and patients it takes to make a model, or to validate one that exists."""
