"""Finding each shot's audio among separate recordings, and grouping the shots into takes.

joining -> recording_index -> candidates (timecode, waveform, lips) -> score -> decision -> takes
"""
