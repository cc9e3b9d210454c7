"use strict";
// A browser cannot seek in audio from a server without Range requests, such as `python -m http.server`. So a served
// file is fetched whole and played from memory. A page opened from disk may not fetch, and has no need to.
const SERVED = location.protocol.startsWith("http");
// So much is loaded before it is asked for: every track of a clip, but only a few of a long file.
const PRELOAD_S = 1200;

// The tracks of one item, on one playhead. The sample is another recording, so playing it leaves the playhead be.
class Player {
  constructor(durationS, onChange) {
    this.durationS = durationS;
    this.onChange = onChange;
    this.sources = new Map();
    this.closing = new AbortController();
    // These two are what the listener asked for, and hold while a track loads.
    this.heldS = 0;
    this.playing = false;
    this.gainDb = 0;
  }

  get source() {
    return this.sources.get(this.row);
  }

  get onSample() {
    return this.row?.dataset.kind === "sample";
  }

  get positionS() {
    return this.source?.state === "ready" && !this.onSample ? this.source.audio.currentTime : this.heldS;
  }

  preload(rows) {
    for (const row of rows.slice(0, Math.floor(PRELOAD_S / this.durationS))) this.load(row);
  }

  load(row) {
    if (this.sources.has(row) && this.sources.get(row).state !== "failed") return;
    this.sources.get(row)?.audio.remove();
    const { signal } = this.closing;
    const audio = Object.assign(new Audio(), { preload: "auto" });
    const source = { audio, state: "loading" };
    const changeTo = (state) => {
      if (signal.aborted) return;
      if (source === this.source) this.heldS = this.positionS;
      source.state = state;
      if (source === this.source) this.resume();
    };
    audio.addEventListener("loadedmetadata", () => changeTo("ready"), { signal });
    audio.addEventListener("error", () => changeTo("failed"), { signal });
    // The end of a track pauses it, and so can a headset's button.
    const follow = () => {
      if (source !== this.source || source.state !== "ready") return;
      this.playing = !audio.paused;
      this.onChange();
    };
    for (const event of ["play", "pause"]) audio.addEventListener(event, follow, { signal });
    this.sources.set(row, source);
    this.setGain(this.gainDb);
    row.append(audio);
    if (SERVED) {
      fetchWhole(row.dataset.audio, signal).then(
        (blob) => signal.aborted || (audio.src = URL.createObjectURL(blob)),
        () => changeTo("failed"),
      );
    } else {
      audio.src = row.dataset.audio;
    }
  }

  choose(row) {
    this.heldS = this.positionS;
    this.source?.audio.pause();
    this.row = row;
    this.load(row);
    this.resume();
  }

  setGain(gainDb) {
    this.gainDb = gainDb;
    for (const [row, { audio }] of this.sources) audio.volume = 10 ** (Math.min(gainDb - row.dataset.boost, 0) / 20);
  }

  seek(toS) {
    this.heldS = Math.min(Math.max(toS, 0), this.durationS);
    this.resume();
  }

  resume() {
    if (this.source.state === "ready") this.source.audio.currentTime = this.onSample ? 0 : this.heldS;
    // play() would take a track that is at its end back to the start.
    this.setPlaying(this.playing && (this.onSample || this.heldS < this.durationS));
  }

  setPlaying(wanted) {
    const { audio, state } = this.source;
    this.playing = wanted && state !== "failed";
    if (!this.playing) {
      audio.pause();
    } else if (state === "ready") {
      // It also rejects when a switch cuts it short, which is no fault.
      audio.play().catch((error) => error.name === "NotAllowedError" && this.setPlaying(false));
    }
    this.onChange();
  }

  close() {
    this.closing.abort();
    for (const { audio } of this.sources.values()) {
      audio.pause();
      if (SERVED) URL.revokeObjectURL(audio.src);
      audio.removeAttribute("src");
      audio.load();
      audio.remove();
    }
  }
}

async function fetchWhole(address, signal) {
  const response = await fetch(address, { signal });
  if (!response.ok) throw new Error(response.statusText);
  // A plain server may not know the type.
  return new Blob([await response.blob()], { type: `audio/${address.split(".").pop()}` });
}
