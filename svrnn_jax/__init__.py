"""Semi-supervised variational RNNs for human activity."""
