"""The acoustic network, which computes phone likelihoods from audio."""
