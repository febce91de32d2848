"""What runs inside an agent, and its installation."""
