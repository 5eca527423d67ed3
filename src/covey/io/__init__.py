"""Tables in and out, and saved models."""
