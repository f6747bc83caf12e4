"""Cut detection, face tracking and stabilized mouth crops."""
