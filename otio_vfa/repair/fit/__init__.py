"""Time-warping a take so that it follows the lips or a guide track."""
