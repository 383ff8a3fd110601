"""The live viewer.

`controls` turns events into commands on a `session`, which holds all that the user has chosen. The `engine`
carries those out on another thread, through the real solvers and learners (`activities`), and hands back a
report. `screen` draws a session and changes nothing.
"""
