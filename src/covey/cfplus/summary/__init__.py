"""Summarising rows in bounded memory."""
