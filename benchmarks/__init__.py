"""Times riata against other tools on the same problems. See README.md in this folder."""
