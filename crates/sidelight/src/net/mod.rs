//! Layers, losses, optimisers and vector kernels. Nothing here knows a pattern.
