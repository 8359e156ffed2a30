"""Write a transcription as files: MIDI, MusicXML, PDF and ChordPro, and the data and SVG of the practice page."""
