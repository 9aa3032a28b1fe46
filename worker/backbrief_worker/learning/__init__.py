"""Pure functions from runs, readings and feedback to memories."""
