"""The report on a model: one HTML file, with no script and nothing to fetch."""
