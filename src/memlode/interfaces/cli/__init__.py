"""The command line. `root` finds the modules in `commands`, and the rest is what they share."""
