"""The stages of the `full` strategy. Each is a function of a `Workspace`."""
