"""Protocols, metrics, baselines and the experiment runner."""
