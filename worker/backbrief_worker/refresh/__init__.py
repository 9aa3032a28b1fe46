"""Moves spaces on as days pass, without an LLM."""
