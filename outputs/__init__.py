"""What a session leads to: its report, timeline, log and index entries, and notifications."""
