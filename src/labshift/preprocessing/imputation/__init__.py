"""Single and multiple imputation of missing values."""
