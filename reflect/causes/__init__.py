"""Groups corrections by subject, and traces each group to an instruction."""
