"""The store and the ledger: all SQL, and all encodings."""
