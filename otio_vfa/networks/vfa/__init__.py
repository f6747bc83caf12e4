"""Visual forced alignment (He, Yang and Wang, arXiv 2503.03286)."""
