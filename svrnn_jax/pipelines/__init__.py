"""Fitting, predicting, saving and loading, from recordings to tables."""
