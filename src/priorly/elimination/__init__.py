"""Steps that integrate unknowns out exactly, and the density that they leave."""
