/** @file Formats API values as display text. Times are in seconds; fractions are in [0, 1]. */

const STAGE_LABELS = {
  reading: "Reading the recording",
  loading: "Getting ready",
  listening: "Listening",
  analysing: "Finding beats and chords",
  writing: "Writing the score",
};

export const formatAccidentals = (name) => name.replaceAll("b", "♭").replaceAll("#", "♯");
export const formatShortKey = (key) => formatAccidentals(key.replace(" major", "").replace(" minor", "m"));
export const formatBarLabel = (bar) => (bar.number ? `Bar ${bar.number}` : "Pickup");
export const formatPitchClass = (note) => formatAccidentals(note.name.slice(0, -1));
export const formatPercent = (fraction) => `${Math.round(100 * fraction)}%`;
export const formatSemitones = (semitones) => `${semitones > 0 ? "+" : "−"}${Math.abs(semitones)}`;

/** Format a snake_case API identifier as a label: "hi_hat_closed" becomes "Hi-hat closed". */
export const formatIdentifier = (name) =>
  name[0].toUpperCase() + name.slice(1).replaceAll("_hat", "-hat").replaceAll("_", " ");

export function formatTime(seconds) {
  const totalSeconds = Math.max(0, Math.floor(seconds));
  const [hours, minutes] = [Math.floor(totalSeconds / 3600), Math.floor(totalSeconds / 60) % 60];
  const padTwoDigits = (number) => String(number).padStart(2, "0");
  return `${hours ? `${hours}:${padTwoDigits(minutes)}` : minutes}:${padTwoDigits(totalSeconds % 60)}`;
}

export function formatFileSize(bytes) {
  const exponent = bytes >= 2 ** 30 ? 3 : bytes >= 2 ** 20 ? 2 : 1;
  return `${Math.max(0.1, bytes / 1024 ** exponent).toFixed(1)} ${["KB", "MB", "GB"][exponent - 1]}`;
}

export function formatJobStatus(job) {
  const { summary } = job;
  switch (job.status) {
    case "queued":
      return job.queue_position > 1 ? `Waiting, number ${job.queue_position} in line` : "Waiting to start";
    case "running":
      if (job.kind === "read") return "Reading the picture…";
      return `${STAGE_LABELS[job.stage] ?? "Starting"}… ${formatPercent(job.progress)}`;
    case "failed":
      return job.error;
    case "cancelled":
      return "Cancelled";
    default:
      if (job.answer) return job.answer;
      return job.songs.length > 1
        ? `${job.songs.length} songs · ${formatTime(summary.end - summary.start)}`
        : formatSongSummary(job.songs[0]);
  }
}

export function formatSongSummary({ key, meter, tempo, start, end, drums }) {
  if (!key && drums) return `Drums and no keyboard · ${formatTime(end - start)}`;
  return key
    ? [formatAccidentals(key), meter, `${tempo} bpm`, formatTime(end - start)].join(" · ")
    : "No keyboard was heard";
}
