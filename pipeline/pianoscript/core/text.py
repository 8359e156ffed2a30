"""Sanitizes user-supplied text for terminals and XML. Results are single lines in Unicode NFC."""

import unicodedata

MAX_TITLE_LENGTH = 200


def sanitize_text(text: str) -> str:
    """Replace control characters, surrogates and the noncharacters that XML forbids with spaces, then strip."""
    characters = (" " if unicodedata.category(c) in ("Cc", "Cs") or c in "\ufffe\uffff" else c for c in text)
    return unicodedata.normalize("NFC", "".join(characters)).strip()


def sanitize_title(text: str) -> str:
    return sanitize_text(text)[:MAX_TITLE_LENGTH] or "Untitled"
