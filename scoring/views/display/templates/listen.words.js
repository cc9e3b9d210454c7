// The panel of an item's transcripts. It shows one, and keeps the word at the playhead in view.
class Transcripts {
  constructor(article) {
    this.panel = article.querySelector(".transcripts");
    this.all = [...article.querySelectorAll(".transcript")];
    this.words = [];
  }

  of(trackIndex) {
    return this.all.find((one) => Number(one.dataset.track) === trackIndex);
  }

  show(transcript) {
    if (!transcript) return;
    for (const one of this.all) one.hidden = one !== transcript;
    this.panel.querySelector("select").value = transcript.dataset.track;
    this.shown = transcript;
    this.words = [...transcript.querySelectorAll("[data-at]")].map((button) => [Number(button.dataset.at), button]);
    this.mark(undefined);
  }

  mark(button) {
    this.panel.querySelector(".now")?.classList.remove("now");
    button?.classList.add("now");
    this.now = button;
  }

  // While a track plays on, a reader who has scrolled elsewhere is left there. A jump brings them back.
  follow(positionS, jumped) {
    const button = this.words.findLast(([startS]) => startS <= positionS)?.[1];
    const scrolledTo = button ?? this.words[0]?.[1];
    if (!scrolledTo || (button === this.now && !jumped)) return;
    const box = scrolledTo.parentElement;
    const inView = ({ offsetTop, offsetHeight }) =>
      offsetTop >= box.scrollTop && offsetTop + offsetHeight <= box.scrollTop + box.clientHeight;
    if ((jumped || !this.now || inView(this.now)) && !inView(scrolledTo)) {
      box.scrollTop = scrolledTo.offsetTop - scrolledTo.offsetHeight;
    }
    this.mark(button);
  }
}
