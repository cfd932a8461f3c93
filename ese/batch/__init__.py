"""Many files in one run: choose them, work on them side by side, and give a result for each."""
