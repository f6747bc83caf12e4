"""Word and phoneme markers and lip-sync scores for OpenTimelineIO timelines.

from otio_vfa import Settings, annotate_file

annotated = annotate_file("cut.otio", settings=Settings(evidence="lips"))
"""

import lazy_loader

# OTIO imports this package whenever it loads plugins, so the names in `__init__.pyi` load lazily.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
