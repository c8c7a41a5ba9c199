"""Reading of files and datasets, and selection of their columns."""
