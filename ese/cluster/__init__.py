"""Spreads chunks over the workers of an Executor that share storage. docs/clusters.md has the design."""
