"""The template of the systemd user unit."""
