"""The experiments of Yamada et al. (2014), with our figures beside the published ones."""
