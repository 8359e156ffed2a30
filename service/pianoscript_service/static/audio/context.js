/** @file Web Audio setup shared by the synthesisers. */

export function createAudioContext() {
  // The default session type is muted by the silent switch on iOS.
  if (navigator.audioSession) navigator.audioSession.type = "playback";
  return new AudioContext();
}

export const createCompressor = (context) => new DynamicsCompressorNode(context, { threshold: -12, ratio: 8 });
