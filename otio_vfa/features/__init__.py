"""Audio and video feature extraction, its workers and cache, and access to the extracted arrays."""
