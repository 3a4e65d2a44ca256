"""One folder for each family of outcome, with a file for each capability that it has."""
