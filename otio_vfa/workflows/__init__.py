"""The public functions, and the stages that they run."""
