"""A module for each family of commands. Each command is a thin call into `Memory`."""
