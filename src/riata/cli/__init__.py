"""Arguments to calls; no statistics."""
