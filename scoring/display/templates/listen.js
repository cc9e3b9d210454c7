"use strict";
const STEP_S = 2;
const LEAD_IN_S = 0.4;

const byId = (id) => document.getElementById(id);
const articles = [...document.querySelectorAll("article")];
const itemButtons = [...byId("items").children];

// One playhead serves every track of the item. The sample is another recording, so playing it leaves the playhead be.
let article, tracks, track, audio;
let positionS = 0;
let players = new Map();
let wanted = document.querySelector("[data-opens]")?.dataset;

const durationS = () => Number(article.dataset.duration);
const onSample = () => track?.dataset.kind === "sample";
const playing = () => Boolean(audio) && !audio.paused;
const playable = () => tracks.filter((row) => row.dataset.audio);

function playerFor(row) {
  if (!players.has(row)) {
    const player = new Audio(row.dataset.audio);
    player.preload = "auto";
    for (const event of ["play", "pause", "timeupdate", "ended"]) player.addEventListener(event, draw);
    player.addEventListener("play", follow);
    player.addEventListener("error", draw);
    row.append(player);
    players.set(row, player);
  }
  return players.get(row);
}

function draw() {
  if (onSample()) {
    article.style.setProperty("--sample-at", `${(100 * audio.currentTime) / (audio.duration || 1)}%`);
  } else if (audio.readyState > 0) {
    positionS = audio.currentTime;
  }
  const tenths = Math.floor(positionS * 10 + 1e-6);
  const clock = `${Math.floor(tenths / 600)}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
  article.style.setProperty("--at", `${(100 * positionS) / durationS()}%`);
  byId("clock").textContent = clock;
  byId("seek").value = positionS;
  byId("seek").setAttribute("aria-valuetext", clock);
  byId("play").classList.toggle("playing", playing());
  byId("play").setAttribute("aria-label", playing() ? "Pause" : "Play");
  byId("problem").hidden = !audio.error;
  if (audio.error) {
    byId("problem").textContent = `${track.dataset.audio} cannot be played. Keep this page in its folder, or run rightvoice listen again.`;
  }
}

let frame;
function follow() {
  cancelAnimationFrame(frame);
  draw();
  if (playing()) frame = requestAnimationFrame(follow);
}

function play() {
  // It rejects when a switch cuts it short, which is no fault, and for a missing file, which draw() reports.
  audio.play().catch(draw);
}

function chooseTrack(row) {
  if (!row?.dataset.audio || row === track) return;
  const resume = playing();
  if (audio) {
    draw();
    audio.pause();
  }
  track = row;
  audio = playerFor(row);
  audio.currentTime = onSample() ? 0 : positionS;
  if (resume) play();
  row.querySelector("input").checked = true;
  for (const other of tracks) other.classList.toggle("chosen", other === row);
  showWords(tracks.indexOf(row));
  draw();
}

// The words stay up while a track without any is heard, since that is how a leak gets checked.
function showWords(index) {
  const transcripts = [...article.querySelectorAll(".transcript")];
  const own = transcripts.find((one) => Number(one.dataset.track) === index);
  if (own || tracks[index].dataset.kind === "system") {
    for (const one of transcripts) one.hidden = one !== own;
  }
}

function pick(row) {
  if (row?.dataset.audio && row.dataset.kind !== "sample") wanted = row.dataset;
  chooseTrack(row);
}

function wantedTrack() {
  const same = (row) => row.dataset.kind === wanted?.kind && row.dataset.name === wanted?.name;
  return playable().find(same) ?? tracks[0];
}

function seek(toS) {
  if (onSample()) chooseTrack(wantedTrack());
  positionS = Math.min(Math.max(toS, 0), durationS());
  audio.currentTime = positionS;
  draw();
}

function showItem(index) {
  if (!articles[index] || articles[index] === article) return;
  const resume = playing();
  const hadFocus = [byId("items"), article].some((part) => part?.contains(document.activeElement));
  for (const player of players.values()) {
    player.pause();
    player.removeAttribute("src");
    player.load();
    player.remove();
  }
  [article, track, audio, positionS, players] = [articles[index], undefined, undefined, 0, new Map()];
  tracks = [...article.querySelectorAll(".track")];
  articles.forEach((one, at) => {
    one.hidden = at !== index;
    itemButtons[at].setAttribute("aria-current", at === index);
    itemButtons[at].tabIndex = at === index ? 0 : -1;
  });
  if (hadFocus) itemButtons[index].focus();
  byId("picker").selectedIndex = index;
  byId("previous").disabled = index === 0;
  byId("next").disabled = index === articles.length - 1;
  byId("seek").max = durationS();
  playable().forEach(playerFor);
  chooseTrack(wantedTrack());
  if (resume) play();
  history.replaceState(null, "", `#${encodeURIComponent(article.dataset.id)}`);
}

const togglePlay = () => (playing() ? audio.pause() : play());
const stepItem = (by) => showItem(articles.indexOf(article) + by);
const stepTrack = (by) => pick(playable()[playable().indexOf(track) + by]);
const linkedItem = () => articles.findIndex((one) => `#${encodeURIComponent(one.dataset.id)}` === location.hash);

function toggleSpectrogram() {
  byId("spectrogram").setAttribute("aria-pressed", byId("content").classList.toggle("spectra"));
}

byId("spectrogram").addEventListener("click", toggleSpectrogram);
byId("play").addEventListener("click", togglePlay);
byId("previous").addEventListener("click", () => stepItem(-1));
byId("next").addEventListener("click", () => stepItem(1));
byId("seek").addEventListener("input", (event) => seek(Number(event.target.value)));
byId("picker").addEventListener("change", (event) => showItem(event.target.selectedIndex));
itemButtons.forEach((button, index) => button.addEventListener("click", () => showItem(index)));
addEventListener("hashchange", () => showItem(linkedItem()));

byId("content").addEventListener("change", (event) => pick(event.target.closest(".track")));
byId("content").addEventListener("click", (event) => {
  const word = event.target.closest("[data-at]");
  const lane = event.target.closest(".lane");
  if (word) {
    // The labels are of the mixture, which is the first track.
    pick(tracks[word.closest(".transcript")?.dataset.track ?? 0]);
    seek(word.dataset.at - LEAD_IN_S);
    play();
  } else if (lane) {
    pick(lane.closest(".track"));
    const box = lane.getBoundingClientRect();
    if (!lane.closest(".sample")) seek((durationS() * (event.clientX - box.left)) / box.width);
    play();
  }
});

const KEYS = {
  " ": togglePlay,
  arrowleft: () => seek(positionS - STEP_S),
  arrowright: () => seek(positionS + STEP_S),
  arrowup: () => stepTrack(-1),
  arrowdown: () => stepTrack(1),
  v: toggleSpectrogram,
  n: () => stepItem(1),
  p: () => stepItem(-1),
  s: () => {
    pick(tracks.at(-1));
    play();
  },
};
for (let number = 1; number < 10; number++) KEYS[number] = () => pick(tracks[number - 1]);

addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("select") || !KEYS[key]) return;
  event.preventDefault();
  KEYS[key]();
  if (event.target.type === "radio" && article.contains(event.target)) track.querySelector("input").focus();
});
// Space always plays, and Enter presses a button. Firefox presses it on Space's release, unless that is stopped too.
addEventListener("keyup", (event) => event.key === " " && event.preventDefault());

showItem(Math.max(linkedItem(), 0));
