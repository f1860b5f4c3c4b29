"""From a BUGS model and its arrays to a `Model`. A relation is handled once, for all the turns of its loops."""
