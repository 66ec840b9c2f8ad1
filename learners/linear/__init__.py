"""Online logistic regression."""
