"""Names whose groups are linked to each other: latent series, recursions, maps, Gaussian processes and splines."""
