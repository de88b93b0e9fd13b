"""One alpha after another inside a kernel, where the active columns stay in the cache."""
