"""Model selection, training and playback of recorded runs."""
