// Making elements. Strings only ever become text nodes, never markup.

const $ = (selector) => document.querySelector(selector);

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

const span = (className, ...children) => element('span', className, ...children);

function svg(tag, attributes, ...children) {
  const made = document.createElementNS('http://www.w3.org/2000/svg', tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

// A drawing that stretches to fill its box.
const stretched = (className, width, height, ...children) =>
  svg('svg', { class: className, viewBox: `0 0 ${width} ${height}`, preserveAspectRatio: 'none' }, ...children);

function fill(parent, children) {
  parent.replaceChildren();
  for (const child of children) parent.append(child);
}

const sum = (items, value) => items.reduce((total, item) => total + (value(item) ?? 0), 0);
const most = (items, value) => items.reduce((top, item) => Math.max(top, value(item) ?? 0), 0);

const grouped = new Intl.NumberFormat('en').format;
const compact = new Intl.NumberFormat('en', { notation: 'compact' }).format;
const percent = (share) => (share > 0 && share < 0.005 ? '<1%' : `${Math.round(100 * share)}%`);
const hex = (number) => `0x${number.toString(16)}`;

// A number in bold, with its noun. An `s` at the end of the noun's first word is dropped for 1.
const counted = (number, noun) =>
  span('', element('b', '', grouped(number)), ` ${number === 1 ? noun.replace(/^(\w+)s\b/, '$1') : noun}`);

// Lets a double click on its heading widen a pane, in place of any other.
function addWidening(pane) {
  pane.querySelector('h2').ondblclick = (event) => {
    if (event.target.closest('button, select, label')) return;
    for (const it of pane.parentElement.children) it.classList.toggle('wide', it === pane && !it.matches('.wide'));
  };
}

// Lets the gap before a pane be dragged.
function addSplitter(pane) {
  const splitter = element('div', 'splitter');
  pane.before(splitter);
  splitter.onpointerdown = (down) => {
    down.preventDefault();
    splitter.setPointerCapture(down.pointerId);
    const panes = [...pane.parentElement.querySelectorAll(':scope > section:not([hidden])')];
    const [widths, right] = [panes.map((it) => it.offsetWidth), panes.indexOf(pane)];
    panes.forEach((it) => it.classList.remove('wide'));
    splitter.onpointermove = (move) => {
      const by = Math.min(Math.max(move.clientX - down.clientX, 40 - widths[right - 1]), widths[right] - 40);
      const change = (index) => (index === right - 1 ? by : index === right ? -by : 0);
      panes.forEach((it, index) => (it.style.flex = `${widths[index] + change(index)} 1 0`));
    };
  };
  splitter.onlostpointercapture = () => (splitter.onpointermove = null);
  return splitter;
}
