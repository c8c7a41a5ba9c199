"""The version of the package and of the metric script."""

VERSION = "0.4.0"
