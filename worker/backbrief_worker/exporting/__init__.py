"""Writes a space as JSON Lines that an import reads back whole."""
