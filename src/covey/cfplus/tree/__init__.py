"""The CF+ tree."""
