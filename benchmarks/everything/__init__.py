"""Every estimator, family, input kind, view and command, ranked by how far it falls short."""
