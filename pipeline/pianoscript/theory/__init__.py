"""Note names, keys, chords and the drum kit. A spelled note is a number of fifths above C: F is -1 and F sharp is 6."""
