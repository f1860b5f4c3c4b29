"""The result: its marginals, and the questions and predictions that it takes."""
