"""What the kinds that can learn on H2O share."""
