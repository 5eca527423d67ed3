"""What both methods stand on: kernels, threads, metrics, validation and labels."""
