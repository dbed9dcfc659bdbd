"""Step 2: one clock for every format. An episode's streams become a `Timeline`, with no frame decoded.

Streams that were stamped by the same clock are joined `by_time`. All others are paired `by_count`, and any stamps
that they have show where a sample was lost.
"""
