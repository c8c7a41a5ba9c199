"""The scoring engine, which is also bundled into the metric script for the Hub."""
