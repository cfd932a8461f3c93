"""Fed pools: their stock of key, and which copy of a pool may spend it."""
