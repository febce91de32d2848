"""Everything with a side effect: config, watching, the store, the outbox and the schedule."""
