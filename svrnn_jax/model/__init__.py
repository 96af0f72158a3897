"""The SVRNN: its specification, features and networks, one step, and the scans over it."""
