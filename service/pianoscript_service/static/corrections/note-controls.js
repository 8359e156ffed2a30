/**
 * @file Correction controls that select, move, delete and add notes at the cursor. Times are in seconds; pitches are
 * MIDI note numbers.
 */

import { createButton, createElement, createForm, createHint, replaceChildren, setOptions } from "../dom.js";
import { formatAccidentals } from "../format.js";
import { isSameNote } from "../song/song.js";
import { ACTIVE_NOTE_DEPENDENCIES } from "../song/state.js";

const MIDDLE_C = 60;
/** Maximum onset difference between a corrected note and the same note in the reloaded song. */
const ONSET_TOLERANCE_S = 0.06;

export function createNoteControls(state, commands) {
  const chips = createElement("div.chips", { role: "group", ariaLabel: "Notes at the cursor" });
  const hint = createHint("Choose a note here, in the score or in the roll. Doubtful notes are pink.");
  /**
   * Maps a note to its reference, {at, pitch, staff}. Each applied edit updates the reference, so that a queued edit acts
   * on the note that was selected at its click, wherever earlier edits have moved it. A deleted note's pitch is null.
   */
  const references = new WeakMap();
  /** Unlike `state.selectedNote`, this is kept while the song reloads. */
  let selectedReference = null;

  /** Find the selected note in the reloaded song, so that edits can be chained. */
  async function reselectNote() {
    const reference = selectedReference;
    if (!reference?.pitch) return;
    const { at, pitch, staff } = reference;
    const [note] = (await state.song.loadPageNotes(state.song.getPageIndexAt(at)))
      .filter(
        (other) =>
          other.pitch === pitch &&
          (staff ?? other.staff) === other.staff &&
          Math.abs(other.start - at) < ONSET_TOLERANCE_S,
      )
      .sort((a, b) => Math.abs(a.start - at) - Math.abs(b.start - at));
    if (!note || reference !== selectedReference) return;
    references.set(note, Object.assign(reference, { at: note.start, staff: note.staff }));
    commands.selectNote(note);
  }

  /** `planEdit(reference)` returns [correction, resulting changes to the reference]. It is called when it is sent. */
  function editNote(planEdit) {
    const reference = selectedReference;
    let changes;
    function createCorrection() {
      const plan = reference?.pitch ? planEdit({ ...reference }) : [];
      changes = plan[1];
      return plan[0];
    }
    commands.corrections.add(createCorrection, () => {
      Object.assign(reference, changes);
      return reselectNote();
    });
  }

  const shiftPitch = (semitones) =>
    editNote((reference) => {
      const pitch = reference.pitch + semitones;
      return [{ delete_note: reference, add_note: { at: reference.at, pitch } }, { pitch }];
    });
  function swapHand() {
    const hand = selectedReference?.staff === "R" ? "L" : "R";
    editNote((reference) => [reference.staff !== hand && { move_note: { ...reference, hand } }, { staff: hand }]);
  }
  const editButtons = createElement(
    "div.two-columns",
    createButton("Down a semitone", () => shiftPitch(-1)),
    createButton("Up a semitone", () => shiftPitch(1)),
    createButton("To the other hand", swapHand),
    createButton("Delete note", () => editNote((reference) => [{ delete_note: reference }, { pitch: null }])),
  );

  /** Add a note with the duration of the chord that starts at the cursor, or else of one beat. */
  function addNote() {
    const { time, bar } = state;
    const chordNote = state.activeNotes.findLast((note) => note.written === time);
    const seconds = chordNote ? chordNote.end - chordNote.start : (bar.end - bar.start) / bar.beats.length;
    const note = { at: chordNote?.start ?? time, pitch: Number(pitchSelect.value), seconds };
    commands.corrections.add({ add_note: note }, () => {
      selectedReference = { at: note.at, pitch: note.pitch };
      return reselectNote();
    });
  }

  const pitchSelect = createElement("select", {
    ariaLabel: "Note to add",
    onchange: () => commands.auditionNote({ pitch: Number(pitchSelect.value) }),
  });
  const addForm = createForm("form.input-row", addNote, pitchSelect, createElement("button", "Add note"));
  const lowConfidenceButton = createButton("Next doubtful note", commands.selectNextLowConfidenceNote);
  let renderedNotes = [];

  function createNoteButton(note) {
    function selectNote() {
      state.set({ selectedNote: note });
      commands.auditionNote(note);
    }
    return createButton(
      formatAccidentals(note.name),
      selectNote,
      `hand-${note.hand}${note.doubtful ? " doubtful" : ""}`,
    );
  }

  state.watch(["song"], () => {
    setOptions(
      pitchSelect,
      state.song.choices.pitches.toReversed().map((option) => [option.pitch, formatAccidentals(option.name)]),
      pitchSelect.value || MIDDLE_C,
    );
  });
  state.watch([...ACTIVE_NOTE_DEPENDENCIES, "selectedNote", "editing", "saving"], () => {
    if (!state.editing) return;
    const notes = state.playing ? [] : state.activeNotes.toSorted((a, b) => a.pitch - b.pitch);
    if (notes.length !== renderedNotes.length || notes.some((note, index) => note !== renderedNotes[index])) {
      replaceChildren(chips, notes.map(createNoteButton));
      renderedNotes = notes;
    }
    notes.forEach((note, index) => (chips.children[index].ariaPressed = isSameNote(note, state.selectedNote)));
    const isSelectionActive =
      notes.some((note) => isSameNote(note, state.selectedNote)) || state.activeNotes.includes(state.selectedNote);
    if (state.selectedNote && !state.saving && !isSelectionActive) state.set({ selectedNote: null });
    const hadFocus = editButtons.contains(document.activeElement);
    if (!state.saving) editButtons.hidden = !state.selectedNote;
    if (editButtons.hidden && hadFocus) (chips.firstChild ?? lowConfidenceButton).focus();
    hint.hidden = !editButtons.hidden;
  });
  state.watch(["selectedNote", "saving"], () => {
    const note = state.selectedNote;
    if (note && !references.has(note)) references.set(note, { at: note.start, pitch: note.pitch, staff: note.staff });
    if (note || !state.saving) selectedReference = references.get(note);
  });
  state.watch(["selectedNote"], () => {
    if (state.selectedNote)
      queueMicrotask(() => [editButtons, chips].forEach((element) => element.scrollIntoView({ block: "nearest" })));
  });
  return createElement("section", createElement("h2", "Notes"), chips, hint, editButtons, addForm, lowConfidenceButton);
}
