"""Other libraries' boosted forests, as Glasswood forests with the same answers."""
