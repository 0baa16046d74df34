"""Forests of hard trees: their frozen arrays, trees.json, their graph and their paths."""
