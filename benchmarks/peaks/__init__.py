"""The peak memory that a simulation predicts, against the peak of the same program on a real GPU."""
