"""Readers of video. Each yields one frame at a time, which is made small and put aside on disk."""
