"""Recognizes output files by their content, where no manifest lists them: those of the first release, and copies.

A match shows that PianoScript produced the file, but not that nobody has edited it since.
"""

import re

MIDI_HEADER = re.compile(rb"MThd\0\0\0\x06\0\x01..\x01\xe0MTrk....\0\xff\x51\x03", re.DOTALL)
"""Type 1 at 480 ticks a quarter, with a tempo as the first event."""
FOREIGN_MIDI_TRACK = re.compile(
    rb"MTrk....(?!\0\xff\x51|\0\xff\x03.(Piano|Electric piano|Organ|Pad|Bass|Drums|Right hand|Left hand))", re.DOTALL
)
MUSICXML_MARKER = re.compile(rb'<software>PianoScript</software>|print-object="no">Drums</part-name>\s+<score-instr')
PDF_MARKER = re.compile(rb"/(Creator|Keywords) ?\(PianoScript\)")
CHORDPRO = re.compile(
    rb"\{title: .*\}\n\{key: .*\}\n\{time: .*\}\n\{tempo: \d+\}\n"
    rb"(\n|\{(comment|key): .*\}\n|\| (\[[^]\n]*\]|[ /|()0-9])*\n)*"
)
INDEX = re.compile(rb".*\n\n(\d\d+  [\d:]+ to [\d:]+ .*\n){2,}")
HTML_MARKER = b'<p class="brand">PianoScript</p>'


def has_signature(content: bytes) -> bool:
    """Return whether `content` has the exact layout of an output other than transcription.json."""
    if content.startswith(b"MThd"):
        return bool(MIDI_HEADER.match(content)) and not FOREIGN_MIDI_TRACK.search(content)
    if content.startswith(b"%PDF"):  # An annotation appends a second cross-reference section.
        is_unextended = content.count(b"startxref") == 1 and content.rstrip().endswith(b"%%EOF")
        return is_unextended and bool(PDF_MARKER.search(content))
    if content.startswith(b"<?xml"):
        return bool(MUSICXML_MARKER.search(content)) and content.rstrip().endswith(b"</score-partwise>")
    if content.startswith(b"<!doctype html>"):
        return HTML_MARKER in content and content.rstrip().endswith(b"</html>")
    return bool(CHORDPRO.fullmatch(content) or INDEX.fullmatch(content))
