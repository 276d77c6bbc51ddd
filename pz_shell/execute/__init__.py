"""The thread pool and the four executors."""
