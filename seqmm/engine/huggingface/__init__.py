"""The integration with evaluate, datasets and transformers' Trainer."""
