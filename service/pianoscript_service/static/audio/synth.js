/**
 * @file Web Audio additive synthesiser for piano, organ and metronome, with no samples to download. Pitches and
 * velocities are MIDI values; gains are linear; times are AudioContext times in seconds.
 */

import { createAudioContext, createCompressor } from "./context.js";

const [SAMPLE_RATE, PIANO_BUFFER_S, PARTIAL_COUNT] = [24000, 5, 12];
const RELEASE_S = 0.05;
const DRAWBARS = [0, 1, 0.7, 0.45, 0.3, 0, 0.12, 0, 0.1];
const INHARMONICITY = 3e-4;
const MIN_AUDIBLE_AMPLITUDE = 2e-4;

const midiToHz = (pitch) => 440 * 2 ** ((pitch - 69) / 12);

export class Synth {
  #context = createAudioContext();
  #compressor = createCompressor(this.#context);
  #noteBus = new GainNode(this.#context);
  #organWave = new PeriodicWave(this.#context, { imag: DRAWBARS });
  #pianoBuffers = new Map();
  #activeVoices = new Set();

  constructor() {
    const headroom = new GainNode(this.#context, { gain: 0.7 });
    this.#noteBus.connect(this.#compressor).connect(headroom).connect(this.#context.destination);
  }

  get currentTime() {
    return this.#context.currentTime;
  }

  resume() {
    this.#context.resume();
  }

  close() {
    this.#context.close();
  }

  setGain(gain) {
    this.#noteBus.gain.value = gain;
  }

  playNote({ pitch, velocity, instrument }, start, end, destination = this.#noteBus) {
    const sustains = instrument === "organ" || instrument === "pad";
    const source = sustains
      ? new OscillatorNode(this.#context, { frequency: midiToHz(pitch), periodicWave: this.#organWave })
      : new AudioBufferSourceNode(this.#context, { buffer: this.#getPianoBuffer(pitch) });
    const amplitude = (sustains ? 0.09 : 0.26) * (0.15 + (velocity / 110) ** 1.6);
    this.#playWithEnvelope(source, amplitude, start, end, RELEASE_S, destination);
  }

  /** Play `pitch` immediately, bypassing the blend gain. */
  auditionNote(pitch, durationS) {
    this.playNote({ pitch, velocity: 85 }, this.currentTime, this.currentTime + durationS, this.#compressor);
  }

  playClick(start, accent) {
    const source = new OscillatorNode(this.#context, { frequency: accent ? 1760 : 1175 });
    this.#playWithEnvelope(source, accent ? 0.7 : 0.45, start, start + 0.008, 0.012, this.#compressor);
  }

  stopAll() {
    const now = this.#context.currentTime;
    for (const { source, gain } of this.#activeVoices) {
      gain.cancelScheduledValues(now).setTargetAtTime(0, now, 0.01);
      source.stop(now + 0.06);
    }
    this.#activeVoices.clear();
  }

  #playWithEnvelope(source, amplitude, start, end, releaseS, destination) {
    const envelope = new GainNode(this.#context, { gain: 0 });
    const voice = { source, gain: envelope.gain };
    envelope.gain.setTargetAtTime(amplitude, start, 0.001).setTargetAtTime(0, end, releaseS);
    source.connect(envelope).connect(destination);
    source.start(start);
    source.stop(end + 8 * releaseS);
    source.onended = () => {
      envelope.disconnect();
      this.#activeVoices.delete(voice);
    };
    this.#activeVoices.add(voice);
  }

  /** Render and cache a piano tone: inharmonic partials, each with a fast and a slightly detuned slow decay. */
  #getPianoBuffer(pitch) {
    if (this.#pianoBuffers.has(pitch)) return this.#pianoBuffers.get(pitch);
    const buffer = new AudioBuffer({ sampleRate: SAMPLE_RATE, length: SAMPLE_RATE * PIANO_BUFFER_S });
    const [samples, fundamentalHz] = [buffer.getChannelData(0), midiToHz(pitch)];
    for (let n = 1; n <= PARTIAL_COUNT && n * fundamentalHz < 0.4 * SAMPLE_RATE; n++) {
      const partialHz = n * fundamentalHz * Math.sqrt((1 + INHARMONICITY * n * n) / (1 + INHARMONICITY));
      const amplitude = (Math.abs(Math.sin(0.39 * n)) + 0.25) / n / (1 + (partialHz / 2400) ** 2);
      const decay = 0.55 + partialHz / 1100;
      addDecayingSine(samples, partialHz, 0.65 * amplitude, 4 * decay);
      addDecayingSine(samples, partialHz * 1.0005, 0.45 * amplitude, decay);
    }
    for (let remaining = 0; remaining < SAMPLE_RATE; remaining++)
      samples[samples.length - 1 - remaining] *= remaining / SAMPLE_RATE;
    this.#pianoBuffers.set(pitch, buffer);
    return buffer;
  }
}

/** Add a damped sinusoid to `samples` until it is inaudible, by a two-pole recurrence instead of Math.sin calls. */
function addDecayingSine(samples, frequency, amplitude, decayPerSecond) {
  const [angle, decayPerSample] = [(2 * Math.PI * frequency) / SAMPLE_RATE, Math.exp(-decayPerSecond / SAMPLE_RATE)];
  const [feedback, damping] = [2 * decayPerSample * Math.cos(angle), decayPerSample * decayPerSample];
  const length = Math.min(samples.length, (SAMPLE_RATE * Math.log(amplitude / MIN_AUDIBLE_AMPLITUDE)) / decayPerSecond);
  for (let i = 1, previous = 0, current = amplitude * Math.sin(angle); i < length; i++) {
    const next = feedback * current - damping * previous;
    samples[i] += current;
    previous = current;
    current = next;
  }
}
