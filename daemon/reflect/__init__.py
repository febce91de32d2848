"""The reflection log, its report and their triage."""
