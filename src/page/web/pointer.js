// Pointing and clicking: which focus is lit, and where the panes scroll.

const HELP =
  'Point at a line to light its counterparts. Click to keep them lit; Esc lets go. ' +
  '[ and ] step through the passes.';

// While something is pinned, pointing only changes the status line.
let pinned = null;
// The other panes scroll only once the pointer rests, and not while it passes over.
const REST_MS = 400;
let resting;

function light(focus = pinned ?? NO_FOCUS) {
  const levelOf = (row) => focus.levelOf(row, shown.file);
  for (const list of lists) list.light(levelOf);
  for (const chart of shown.charts) chart.light(levelOf);
  graph.light((node) => (focus.node ? node === focus.node : node.rows.some(levelOf)));
}

function describe({ row, node } = pinned ?? {}) {
  const parts = row ? describeRow(row, shown.kernel, shown.file) : node ? describeBlock(node, shown.kernel) : [HELP];
  fill($('#status'), parts.filter(Boolean));
}

function point(focus) {
  clearTimeout(resting);
  describe(focus);
  if (pinned) return;
  light(focus);
  if (focus) resting = setTimeout(revealLit, REST_MS, focus);
}

// Scrolls each pane to the counterparts, except the one under the pointer.
function revealLit(focus) {
  const isPointedAt = (pane) => (focus?.row || focus?.node) && pane.scroller.matches(':hover');
  for (const pane of [...lists, graph]) if (!isPointedAt(pane)) pane.revealLit();
}

function pin(focus) {
  clearTimeout(resting);
  pinned = focus;
  if (focus?.file !== undefined && focus.file !== shown.file) showFile(focus.file);
  light();
  describe();
  revealLit(focus);
}

// Makes an element's parts pointable. `find` gives the part of an event, and `open` shows a part that is clicked.
function follow(target, find, focusOn, open) {
  let last;
  target.onpointermove = (event) => {
    const part = find(event);
    if (part !== last) point((last = part) && focusOn(part));
  };
  target.onpointerleave = () => point((last = undefined));
  target.onclick = (event) => {
    const part = find(event);
    if (!part || !getSelection().isCollapsed) return;
    if (part === (pinned?.row ?? pinned?.node)) return pin(null);
    pin(focusOn(part));
    open?.(part);
  };
}

const focusOnRow = (row) => (row.line ? focusOnSource(row, shown.file) : focusOnCode(row, shown.file));
const openCode = (row) => code.reveal((it) => it === row);

function openPass(number, { index }) {
  if (number !== shown.pass) showPass(number);
  pass.reveal((it) => it.index === index);
}
