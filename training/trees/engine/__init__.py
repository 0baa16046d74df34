"""The TAO engine: one tree, any loss. It works on a standardised float32 matrix with no NaN."""
