"""The worker side of Backbrief. Only the names that the manual lists are public."""
