"""How riata runs: compilation, threads, BLAS and warnings. No statistics."""
