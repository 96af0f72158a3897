"""Recordings, the data sets that supply them, and their packing into batches."""
