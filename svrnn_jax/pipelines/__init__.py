"""Trained models as a whole. Each is a `Predictor`: a preprocessor, weights and decoding, saved together."""
