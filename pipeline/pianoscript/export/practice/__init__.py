"""The practice page's data: notes, bars and chords timed to the recording, and the score as SVG pages."""
