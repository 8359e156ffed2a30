/**
 * @file Web Audio drum synthesiser: swept sine tones and high-passed noise, with no samples to download. Times are
 * AudioContext times in seconds; gains are linear.
 */

import { createAudioContext, createCompressor } from "./context.js";

/** A patch has `tone` [startHz, endHz, durationS, gain] and/or `noise` [cutoffHz, durationS, gain]. */
const SNARE = { tone: [220, 170, 0.09, 0.5], noise: [1400, 0.16, 0.5] };
const createTomPatch = (frequencyHz) => ({ tone: [1.35 * frequencyHz, frequencyHz, 0.4, 0.7] });
const PATCHES = {
  kick: { tone: [140, 48, 0.28, 1], noise: [2000, 0.012, 0.15] },
  snare: SNARE,
  snare_rimshot: { ...SNARE, tone: [480, 400, 0.08, 0.7] },
  snare_rim: { tone: [1150, 1000, 0.04, 0.5] },
  clap: { noise: [900, 0.09, 0.6] },
  cowbell: { tone: [820, 800, 0.2, 0.4] },
  tom_hi: createTomPatch(190),
  tom_mid: createTomPatch(145),
  floor_tom_1: createTomPatch(100),
  floor_tom_2: createTomPatch(80),
  hi_hat_closed: { noise: [7500, 0.05, 0.3] },
  hi_hat_pedal: { noise: [5000, 0.035, 0.2] },
  hi_hat_open_half: { noise: [6500, 0.22, 0.28] },
  hi_hat_open_full: { noise: [6500, 0.5, 0.28] },
  ride: { tone: [3300, 3300, 0.4, 0.03], noise: [8500, 0.7, 0.15] },
  ride_bell: { tone: [2450, 2450, 0.7, 0.18], noise: [8500, 0.3, 0.08] },
  crash: { noise: [3500, 1.6, 0.35] },
  china: { noise: [1800, 0.9, 0.35] },
  choked_crash: { noise: [3500, 0.15, 0.4] },
};

export class DrumSynth {
  #context = createAudioContext();
  #compressor = createCompressor(this.#context);
  #noiseBuffer = new AudioBuffer({ sampleRate: this.#context.sampleRate, length: 2 * this.#context.sampleRate });

  constructor() {
    const samples = Float32Array.from({ length: this.#noiseBuffer.length }, () => 2 * Math.random() - 1);
    this.#noiseBuffer.copyToChannel(samples, 0);
    this.#compressor.connect(this.#context.destination);
  }

  get currentTime() {
    return this.#context.currentTime;
  }

  close() {
    this.#context.close();
  }

  playHit(drum, time) {
    const { tone, noise } = PATCHES[drum];
    if (tone) {
      const [startHz, endHz, durationS, gain] = tone;
      const source = new OscillatorNode(this.#context);
      source.frequency.setValueAtTime(startHz, time).exponentialRampToValueAtTime(endHz, time + durationS / 3);
      this.#playWithEnvelope(source, source, time, durationS, gain);
    }
    if (noise) {
      const [frequency, durationS, gain] = noise;
      const source = new AudioBufferSourceNode(this.#context, { buffer: this.#noiseBuffer });
      const filter = new BiquadFilterNode(this.#context, { type: "highpass", frequency });
      this.#playWithEnvelope(source, source.connect(filter), time, durationS, gain);
    }
  }

  #playWithEnvelope(source, outputNode, time, durationS, gain) {
    const envelope = new GainNode(this.#context);
    envelope.gain.setValueAtTime(gain, time).exponentialRampToValueAtTime(gain / 200, time + durationS);
    outputNode.connect(envelope).connect(this.#compressor);
    source.onended = () => envelope.disconnect();
    source.start(time);
    source.stop(time + durationS);
  }
}
