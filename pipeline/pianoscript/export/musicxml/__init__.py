"""Write piano scores and drum parts as MusicXML 4.0.

Both use the same three modules: `partwise` for the document, `notes` for notes through music21, and `directions` for
the marks around them.
"""
