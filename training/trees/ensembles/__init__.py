"""Ways to make a forest of TAO trees, as plain functions over a standardised matrix."""
