"""The dependence engine: kernel factors, relevance and redundancy."""
