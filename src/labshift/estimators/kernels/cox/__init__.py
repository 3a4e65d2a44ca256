"""The compiled solvers of Cox's partial likelihood."""
