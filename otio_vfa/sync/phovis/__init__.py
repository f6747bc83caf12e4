"""PhoVis: phoneme-viseme distances, and the model that maps them to ratings."""
