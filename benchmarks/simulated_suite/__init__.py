"""The built-in suite, simulated against emulated."""
