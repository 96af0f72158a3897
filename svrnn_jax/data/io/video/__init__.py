"""Readers of video.

`folders` finds the files, `sources` decodes them a frame at a time, `pictures` makes each frame small and grey, and
`recordings` stores those on disk and makes the `Recording`.
"""
