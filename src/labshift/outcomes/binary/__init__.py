"""A binary outcome: each row is a case or a control."""
