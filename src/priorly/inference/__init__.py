"""The unknowns that stay: their log density, modes and tails, and the methods that integrate them."""
