"""The one way in for users' tables."""
