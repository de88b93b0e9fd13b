"""Facts about the columns of X that both engines need."""
