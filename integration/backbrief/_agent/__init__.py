"""The `Memory` class: three ways to attach memory to a run, over one reader and one recorder."""
