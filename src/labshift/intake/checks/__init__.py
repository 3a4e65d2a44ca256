"""Leaks and other faults in a table that reads well."""
