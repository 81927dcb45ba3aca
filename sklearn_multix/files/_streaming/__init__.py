"""Training in memory that does not grow with the rows.

One pass draws a ``sample``, which settles how the file is read. A second reads every row, learns
the ``columns``, and leaves the rows ``shuffled`` on disk. The epochs read them from there.
"""
