"""The command line. `root` finds the commands; `opening`, `options`, `asking` and `output` are what they share."""
