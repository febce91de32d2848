"""What every other folder builds on. It imports nothing else of ours."""
