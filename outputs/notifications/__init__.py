"""The wording of notifications, and the ways to show them."""
