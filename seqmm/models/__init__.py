"""Inference with token-classification models."""
