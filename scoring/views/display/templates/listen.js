const STEP_S = 2;
const LEAD_IN_S = 0.4;

const byId = (id) => document.getElementById(id);
const articles = [...document.querySelectorAll("article")];
const itemButtons = [...byId("items").children];
const transport = document.querySelector(".transport");

let article, tracks, player, transcripts, frame;
// The track to play and the one whose words to show. They carry over from item to item, where it has them.
let wantedTrack = document.querySelector("[data-opens]")?.dataset;
let wantedWords = wantedTrack;
let wantedGainDb = 0;

const playable = () => tracks.filter((row) => row.dataset.audio);
const same = (wanted) => (row) => row.dataset.kind === wanted?.kind && row.dataset.name === wanted?.name;
const mainTrack = () => playable().find(same(wantedTrack)) ?? tracks[0];

function draw() {
  const { positionS, playing, source, row } = player;
  if (player.onSample) {
    row.style.setProperty("--sample-at", `${(100 * source.audio.currentTime) / (source.audio.duration || 1)}%`);
  }
  const tenths = Math.floor(positionS * 10 + 1e-3);
  const clock = `${Math.floor(tenths / 600)}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
  article.querySelector(".board").style.setProperty("--at", `${(100 * positionS) / player.durationS}%`);
  byId("clock").textContent = clock;
  byId("clock").hidden = playing && source.state === "loading";
  byId("loading").hidden = !byId("clock").hidden;
  byId("seek").value = positionS;
  byId("seek").setAttribute("aria-valuetext", clock);
  byId("play").classList.toggle("playing", playing);
  byId("play").setAttribute("aria-label", playing ? "Pause" : "Play");
  byId("problem").hidden = source.state !== "failed";
  if (source.state === "failed") {
    byId("problem").textContent = `${row.dataset.audio} cannot be played. This page needs the folder that it was written in.`;
  }
  transcripts.follow(positionS, false);
  cancelAnimationFrame(frame);
  if (playing) frame = requestAnimationFrame(draw);
}

// The transport and the words are pinned, and the track must come clear of both.
function revealTrack() {
  const pinned = transcripts.panel && getComputedStyle(transcripts.panel).position === "sticky";
  const bottom = pinned ? transcripts.panel.offsetHeight : 0;
  player.row.style.scrollMargin = `${transport.offsetHeight + 8}px 0 ${bottom + 8}px`;
  player.row.scrollIntoView({ block: "nearest" });
}

function chooseTrack(row) {
  if (row !== player.row || player.source.state === "failed") player.choose(row);
  row.querySelector("input").checked = true;
  for (const other of tracks) other.classList.toggle("chosen", other === row);
}

function showWords(transcript) {
  transcripts.show(transcript);
  transcripts.follow(player.positionS, true);
}

// A system's words stay up while a stem is heard, since that is how a leaked or lost word gets checked.
function pick(row, { reveal = true } = {}) {
  if (!row?.dataset.audio) return;
  if (row.dataset.kind !== "sample") wantedTrack = row.dataset;
  chooseTrack(row);
  if (row.dataset.kind === "system" || !tracks.some((one) => one.dataset.kind === "system")) {
    const transcript = transcripts.of(tracks.indexOf(row));
    if (transcript || row.dataset.kind === "system") wantedWords = row.dataset;
    if (transcript && transcript !== transcripts.shown) showWords(transcript);
  }
  if (reveal) revealTrack();
}

function seek(toS) {
  if (player.onSample) chooseTrack(mainTrack());
  player.seek(toS);
}

function jump(toS) {
  seek(toS);
  transcripts.follow(player.positionS, true);
}

function firstTranscript() {
  const worded = transcripts.all.filter((one) => "hasWords" in one.dataset);
  const ofSystem = worded.find((one) => tracks[one.dataset.track].dataset.kind === "system");
  return transcripts.of(tracks.findIndex(same(wantedWords))) ?? ofSystem ?? worded[0];
}

function showItem(index) {
  if (!articles[index] || articles[index] === article) return;
  const resume = Boolean(player?.playing);
  const hadFocus = [byId("items"), article].some((part) => part?.contains(document.activeElement));
  player?.close();
  article = articles[index];
  tracks = [...article.querySelectorAll(".track")];
  player = new Player(Number(article.dataset.duration), draw);
  transcripts = new Transcripts(article);
  articles.forEach((one, at) => {
    one.hidden = at !== index;
    itemButtons[at].setAttribute("aria-current", at === index);
    itemButtons[at].tabIndex = at === index ? 0 : -1;
  });
  if (hadFocus) itemButtons[index].focus({ preventScroll: true });
  byId("picker").selectedIndex = index;
  byId("item-name").textContent = byId("picker").value;
  byId("previous").disabled = index === 0;
  byId("next").disabled = index === articles.length - 1;
  byId("seek").max = player.durationS;
  showGain();
  chooseTrack(mainTrack());
  showWords(firstTranscript());
  player.preload(playable());
  player.setPlaying(resume);
  // From the top, so that the item's name shows if it can.
  scrollTo(0, 0);
  itemButtons[index].scrollIntoView({ block: "nearest" });
  revealTrack();
}

function goToItem(index) {
  if (!articles[index]) return;
  byId("unknown").hidden = true;
  showItem(index);
  history.replaceState(null, "", `#${encodeURIComponent(article.dataset.id)}`);
}

function linkedId() {
  try {
    return decodeURIComponent(location.hash.slice(1));
  } catch {
    return location.hash.slice(1);
  }
}

function followLink() {
  const id = linkedId();
  const index = articles.findIndex((one) => one.dataset.id === id);
  // The link that skips to the content names no item.
  const unknown = index < 0 && !["", "content"].includes(id);
  byId("unknown").hidden = !unknown;
  byId("unknown").querySelector("span").textContent = id;
  showItem(article ? index : Math.max(index, 0));
  if (unknown) scrollTo(0, 0);
}

// The report may have been written after this page. Only an <object> can look for a file from disk as well as a server.
function findReport() {
  if (!byId("report")?.hidden || top !== window) return;
  const probe = Object.assign(document.createElement("object"), { className: "probe", type: "text/html", inert: true });
  probe.addEventListener("load", () => (byId("report").hidden = false));
  for (const event of ["load", "error"]) probe.addEventListener(event, () => probe.remove());
  probe.data = byId("report").href;
  document.body.append(probe);
}

function togglePlay() {
  // The file may be there now.
  if (player.source.state === "failed") player.choose(player.row);
  player.setPlaying(!player.playing);
}

// A browser only turns audio down, so a quiet item's files are written louder by their `data-boost`.
function showGain() {
  const boostDb = Number(tracks[0].dataset.boost);
  const gainDb = Math.min(wantedGainDb, boostDb);
  Object.assign(byId("gain"), { max: boostDb, value: gainDb });
  byId("gain").parentElement.hidden = !boostDb;
  byId("gain-db").textContent = `+${gainDb} dB`;
  player.setGain(gainDb);
}

const stepItem = (by) => goToItem(articles.indexOf(article) + by);
const stepTrack = (by) => pick(playable()[playable().indexOf(player.row) + by]);
const stepTime = (by) => jump(player.positionS + by * STEP_S);

function toggleSpectrogram() {
  byId("spectrogram").setAttribute("aria-pressed", byId("content").classList.toggle("spectra"));
  revealTrack();
}

byId("spectrogram").addEventListener("click", toggleSpectrogram);
byId("play").addEventListener("click", togglePlay);
byId("previous").addEventListener("click", () => stepItem(-1));
byId("next").addEventListener("click", () => stepItem(1));
byId("seek").addEventListener("input", (event) => jump(Number(event.target.value)));
byId("gain").addEventListener("input", (event) => {
  wantedGainDb = Number(event.target.value);
  showGain();
});
byId("picker").addEventListener("change", (event) => goToItem(event.target.selectedIndex));
itemButtons.forEach((button, index) => button.addEventListener("click", () => goToItem(index)));
addEventListener("hashchange", followLink);

byId("content").addEventListener("change", ({ target }) => {
  if (target.closest(".transcripts")) {
    wantedWords = tracks[target.value].dataset;
    showWords(transcripts.of(Number(target.value)));
  } else {
    pick(target.closest(".track"));
  }
});

byId("content").addEventListener("click", (event) => {
  const word = event.target.closest("[data-at]");
  const lane = event.target.closest(".lane");
  if (word) {
    // A word plays in the track that it was heard in, and a label in whichever is chosen.
    const row = tracks[word.closest(".transcript")?.dataset.track];
    pick(row, { reveal: false });
    seek(word.dataset.at - LEAD_IN_S);
    // Another track would pass for the one that has no audio.
    player.setPlaying(!row || Boolean(row.dataset.audio));
  } else if (lane) {
    const box = lane.getBoundingClientRect();
    pick(lane.closest(".track"), { reveal: false });
    if (!lane.closest(".sample")) jump((player.durationS * (event.clientX - box.left)) / box.width);
    player.setPlaying(true);
  }
});

// A control that is clicked lets go of the focus, so that Space plays and does not press it again.
let pointing = false;
addEventListener("pointerdown", () => (pointing = true));
addEventListener("keydown", () => (pointing = false), { capture: true });
addEventListener("click", () => pointing && document.activeElement.matches("button, input") && document.activeElement.blur());
addEventListener("change", ({ target }) => pointing && target.matches("select") && target.blur());

const KEYS = {
  " ": togglePlay,
  arrowleft: () => stepTime(-1),
  arrowright: () => stepTime(1),
  arrowup: () => stepTrack(-1),
  arrowdown: () => stepTrack(1),
  v: toggleSpectrogram,
  n: () => stepItem(1),
  p: () => stepItem(-1),
  s: () => {
    pick(tracks.at(-1));
    player.setPlaying(true);
  },
};
for (let number = 1; number < 10; number++) KEYS[number] = () => pick(tracks[number - 1]);

// A focused control keeps the keys that are its own: they do what they do in such a control anywhere.
// But Space plays and pauses on an item, a word or a menu, where the focus stays while one listens.
function actionOf(key, control) {
  const arrow = { arrowleft: -1, arrowup: -1, arrowright: 1, arrowdown: 1 }[key];
  if (key === " " && control.matches(".transport button")) return undefined;
  if ((arrow && control.id === "gain") || (["arrowup", "arrowdown"].includes(key) && control.matches("select"))) return undefined;
  if (arrow && control.type === "radio") return () => stepTrack(arrow);
  if (arrow && control.type === "range") return () => stepTime(["arrowup", "arrowright"].includes(key) ? 1 : -1);
  if (["arrowup", "arrowdown"].includes(key) && control.closest("#items")) return () => stepItem(arrow);
  return KEYS[key];
}

addEventListener("keydown", (event) => {
  const action = actionOf(event.key.toLowerCase(), event.target);
  if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
  if (event.target.type === "radio" && article.contains(event.target)) {
    player.row.querySelector("input").focus({ preventScroll: true });
  }
});

history.scrollRestoration = "manual";
followLink();
findReport();
