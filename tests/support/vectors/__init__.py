"""Negative vectors: files with one fault each, made without `ese`. `make vectors` writes and runs them."""
