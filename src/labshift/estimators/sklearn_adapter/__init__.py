"""What it takes to train anyone's scikit-learn estimator."""
