"""One parser for each input format. Each returns an `InputTable`."""
