"""Which of several models the same observations favour."""
