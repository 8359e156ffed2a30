"""index.txt: one line for each song of a recording that has several. Songs are numbered from 1."""

from pianoscript.core.options import format_time
from pianoscript.serialization.writer import get_song_directory_name
from pianoscript.transcription import Song, Transcription


def format_index_line(number: int, song: Song) -> str:
    score, time_range = song.score, f"{format_time(song.performance.start_s)} to {format_time(song.performance.end_s)}"
    summary = f"{score.bars[0].key}, {score.meter}, {score.tempo_bpm} bpm" if score else "no keyboard heard"
    return f"{get_song_directory_name(number)}  {time_range:<19}{summary:<26}{song.title}"


def write_index(transcription: Transcription) -> str:
    lines = [format_index_line(number, song) for number, song in enumerate(transcription.songs, 1)]
    return "\n".join([transcription.title, "", *lines, ""])
