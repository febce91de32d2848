"""What the sessions should have taught: the nightly report and its triage."""
