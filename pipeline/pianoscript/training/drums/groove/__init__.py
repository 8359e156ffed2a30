"""Training of the style and feel models on the Groove MIDI Dataset, and the data for the map of styles."""
