"""How many of the true features each selector finds."""
