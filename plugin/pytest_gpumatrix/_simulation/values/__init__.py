"""Values for the tensors of a simulated card, on which no kernel runs.

This package runs inside the simulated program, where `startup/sitecustomize.py` loads it by its path under
another name. So it imports nothing of gpumatrix, and gpumatrix never imports it.

Each of torch's CUDA operators runs first, for its checks, launches and allocations. If its tensors are small,
the CPU then computes the results. All other values are made up. `blocks` keeps track of which is which, and
the driver's ledger gets the line of each read of a made-up value by the host.
"""
