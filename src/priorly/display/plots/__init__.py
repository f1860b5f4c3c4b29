"""Pictures of a posterior. Their numbers come from `analyses.curves`."""
