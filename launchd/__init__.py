"""The template of the launchd agent."""
