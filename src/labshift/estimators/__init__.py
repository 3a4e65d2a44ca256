"""scikit-learn estimators, and the losses and compiled kernels beneath them."""
