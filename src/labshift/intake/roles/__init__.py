"""What each column and row is for: outcome, site, patient or marker."""
