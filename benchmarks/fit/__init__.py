"""What `gpumatrix fit` predicts, against a script with transformers' Trainer on a real GPU."""
