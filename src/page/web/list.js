// A listing of any length, of which only the visible rows are in the document.

const ROW = 18;
const SPARE_ROWS = 12;

class List {
  rows = [];
  // For each row: 0, or 1 if it is lit, or 2 if it is an exact counterpart.
  levels = [];
  #elements = new Map();

  constructor(section) {
    this.body = element('div', 'rows');
    this.scroller = element('div', 'scroller', this.body);
    this.scroller.tabIndex = 0;
    [this.changes, this.marks] = ['changes', 'marks'].map((name) => svg('path', { class: name }));
    section.append(element('div', 'list', this.scroller, stretched('ticks', 1, 1000, this.changes, this.marks)));
    this.scroller.onscroll = () => this.#render();
    new ResizeObserver(() => this.#render()).observe(this.scroller);
  }

  // `draw` makes the element of a row.
  show(rows, draw) {
    [this.rows, this.draw, this.levels] = [rows, draw, []];
    this.#elements.clear();
    this.body.replaceChildren();
    this.body.style.height = `${(rows.length + 1) * ROW}px`;
    this.body.style.width = `${
      Math.min(
        MAX_COLUMNS,
        most(rows, (row) => row.text.length),
      ) + 24
    }ch`;
    this.#tick(this.changes, (index) => rows[index].change);
    this.#render();
  }

  rowAt(event) {
    return this.rows[event.target.closest('.row')?.dataset.index];
  }

  light(levelOf) {
    this.levels = this.rows.map(levelOf);
    this.#elements.forEach((it, index) => this.#paint(it, index));
    this.#tick(this.marks, (index) => this.levels[index]);
  }

  // Scrolls to a row that passes a test, unless one is well in view. Returns whether there is one.
  reveal(test) {
    const [first, end] = this.#visible();
    if (this.rows.some((row, index) => index >= first && index < end - 3 && test(row, index))) return true;
    return this.#scrollTo(this.rows.findIndex(test));
  }

  revealLit() {
    const top = most(this.levels, (level) => level);
    return top > 0 && this.reveal((_, index) => this.levels[index] === top);
  }

  // Scrolls to the next lit row below those in view, or round to the first.
  revealNext() {
    const [, end] = this.#visible();
    if (!this.#scrollTo(this.levels.findIndex((level, index) => level && index >= end))) {
      this.#scrollTo(this.levels.findIndex(Boolean));
    }
  }

  #scrollTo(index) {
    if (index < 0) return false;
    this.scroller.scrollTop = (index - Math.floor(this.scroller.clientHeight / ROW / 4)) * ROW;
    this.#render();
    return true;
  }

  #visible() {
    const { scrollTop, clientHeight } = this.scroller;
    return [Math.ceil(scrollTop / ROW), Math.floor((scrollTop + clientHeight) / ROW)];
  }

  // Rows that stay keep their elements, so that a selection outlasts scrolling.
  #render() {
    const [top, bottom] = this.#visible();
    const [first, end] = [Math.max(0, top - SPARE_ROWS), Math.min(this.rows.length, bottom + SPARE_ROWS)];
    for (const [index, it] of this.#elements) {
      if (index < first || index >= end) this.#elements.delete(index) && it.remove();
    }
    for (let index = end - 1; index >= first; index--) {
      if (this.#elements.has(index)) continue;
      const it = this.draw(this.rows[index], index);
      [it.dataset.index, it.style.top] = [index, `${index * ROW}px`];
      this.#paint(it, index);
      this.body.insertBefore(it, this.#elements.get(index + 1) ?? null);
      this.#elements.set(index, it);
    }
  }

  #paint(it, index) {
    it.classList.toggle('lit', this.levels[index] > 0);
    it.classList.toggle('exact', this.levels[index] > 1);
  }

  // A listing that fits its pane needs no ticks.
  #tick(path, test) {
    const [count, heights] = [this.rows.length, new Set()];
    if (count * ROW > this.scroller.clientHeight) {
      for (let index = 0; index < count; index++) if (test(index)) heights.add(Math.round((1000 * index) / count));
    }
    path.setAttribute('d', [...heights].map((y) => `M0 ${y}h1`).join(''));
  }
}
