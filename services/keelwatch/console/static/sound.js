// The alarm's sound. It can be silenced for a while, never for good. A new alarm or a lost server ends the silence.

const TONES = {
  critical: { everyMs: 4_000, notes: [988, 784, 988, 784] },
  warning: { everyMs: 45_000, notes: [659, 880] },
  lost: { everyMs: 15_000, notes: [392, 330, 262] },
};
const SILENCE_MS = 10 * 60_000;
const NOTE_S = 0.18;
let audio;
let requestedTone;
let silentUntil = 0;
let last = { tone: null, at: -Infinity };

// Browsers allow sound only once someone has touched the page.
for (const type of ["click", "keydown"]) addEventListener(type, () => (audio ??= new AudioContext()).resume());

export const soundState = () =>
  audio?.state !== "running" ? "blocked" : performance.now() < silentUntil ? "silenced" : "on";

export function toggleSilence() {
  silentUntil = soundState() === "on" ? performance.now() + SILENCE_MS : 0;
}

export function soundAfresh() {
  silentUntil = 0;
  last = { tone: null, at: -Infinity };
}

export function sound(tone) {
  if (tone === "lost" && requestedTone !== "lost") soundAfresh();
  requestedTone = tone;
  if (!tone || soundState() !== "on") return;
  if (tone === last.tone && performance.now() - last.at < TONES[tone].everyMs) return;
  last = { tone, at: performance.now() };
  TONES[tone].notes.forEach((frequency, n) => {
    const start = audio.currentTime + n * NOTE_S;
    const note = new OscillatorNode(audio, { frequency, type: "triangle" });
    const loudness = new GainNode(audio, { gain: 0.35 });
    loudness.gain.setTargetAtTime(0, start + NOTE_S * 0.6, 0.02);
    note.connect(loudness).connect(audio.destination);
    note.start(start);
    note.stop(start + NOTE_S);
  });
}
