"""Loads a model, and trains or runs it, as the documents of transformers and peft do.

This package runs in a stack's environment under the name `recipe`. So it imports nothing of gpumatrix, and
gpumatrix never imports it. `settings` is always a dictionary with the fields of `fitting.Settings`.
"""
