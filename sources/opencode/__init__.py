"""OpenCode shards, databases and exports."""
