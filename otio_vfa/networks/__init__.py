"""The lip and acoustic networks, their model files, and the code that they share."""
