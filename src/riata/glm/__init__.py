"""The penalised GLM engine: designs, families, paths and cross-validation."""
