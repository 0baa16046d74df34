"""Chooses and fits the encodings: target means, text scores and the days between dates."""
