"""trees.json: its shape, its reader and its writer."""
