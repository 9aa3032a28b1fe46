"""Memory for OpenAI Agents SDK agents."""
