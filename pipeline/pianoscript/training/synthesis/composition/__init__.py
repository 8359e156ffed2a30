"""A seeded composer of church-band songs, with every note, beat, chord and key known."""
