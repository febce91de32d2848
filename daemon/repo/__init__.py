"""What git and a project's folder say. The only place that runs git."""
