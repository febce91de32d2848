"""What events mean. No files, clock, database or asyncio, and no agent's name."""
