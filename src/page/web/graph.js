// A control-flow graph in layers from the top down. Edges that skip layers run on the right, and loops on the left.

const NODE = { width: 84, height: 34, gap: 10, layer: 58 };
const LANE = 7;
const MAX_LANES = 8;

// The blocks in reverse postorder, so that only the edges that close loops lead back.
function reversePostorder(blocks) {
  const [seen, order] = [new Set(), []];
  blocks.forEach((block, root) => {
    if (!block || seen.has(root)) return;
    seen.add(root);
    const [stack, finished] = [[[root, block.successors.length]], []];
    while (stack.length) {
      const top = stack.at(-1);
      const next = blocks[top[0]].successors[--top[1]];
      if (next === undefined) finished.push(stack.pop()[0]);
      else if (!seen.has(next)) stack.push([next, blocks[next].successors.length]) && seen.add(next);
    }
    while (finished.length) order.push(finished.pop());
  });
  return order;
}

// Gives each edge the innermost lane that is free over its layers, short edges first. Returns the number of lanes.
function assignLanes(edges) {
  const lanes = [];
  for (const edge of edges.sort((a, b) => a.bottom - a.top - (b.bottom - b.top))) {
    const isFree = (lane) => !lanes[lane]?.slice(edge.top, edge.bottom + 1).includes(true);
    for (edge.lane = 0; edge.lane < MAX_LANES - 1 && !isFree(edge.lane);) edge.lane++;
    lanes[edge.lane] ??= [];
    if (edge.lane === MAX_LANES - 1) continue;
    for (let layer = edge.top; layer <= edge.bottom; layer++) lanes[edge.lane][layer] = true;
  }
  return lanes.length;
}

function layOut(blocks) {
  const order = reversePostorder(blocks);
  const nodes = new Map(order.map((number, place) => [number, { ...blocks[number], place }]));
  const [layers, edges] = [[], []];
  for (const node of nodes.values()) {
    node.layer ??= layers.length;
    while (layers[node.layer]?.length === 3) node.layer++;
    node.column = (layers[node.layer] ??= []).push(node) - 1;
    for (const to of new Set(node.successors.map((number) => nodes.get(number)))) {
      edges.push({ from: node, to, isBack: to.place <= node.place });
      if (to.place > node.place) to.layer = Math.max(to.layer ?? 0, node.layer + 1);
    }
  }
  for (const edge of edges) [edge.top, edge.bottom] = [edge.from.layer, edge.to.layer].sort((a, b) => a - b);
  const left = 8 + LANE * (1 + assignLanes(edges.filter((edge) => edge.isBack)));
  const right = 8 + LANE * (1 + assignLanes(edges.filter((edge) => !edge.isBack && edge.bottom > edge.top + 1)));
  const pitch = NODE.width + NODE.gap;
  const inner = most(layers, (layer) => layer.length) * pitch - NODE.gap;
  for (const node of nodes.values()) {
    node.x = left + inner / 2 + (node.column - (layers[node.layer].length - 1) / 2) * pitch;
    node.y = 18 + node.layer * NODE.layer;
  }
  return { layers, edges, left, inner, width: left + inner + right, height: 18 + layers.length * NODE.layer };
}

function edgeElement({ from, to, isBack, lane }, { left, inner }) {
  const side = lane === undefined ? 0 : isBack ? -1 : 1;
  const [x1, y1, x2, y2] = [from.x + 22 * side, from.y + NODE.height, to.x + 22 * side, to.y - 1];
  let d = `M${x1} ${y1}C${x1} ${y1 + 14} ${x2} ${y2 - 18} ${x2} ${y2 - 4}V${y2}`;
  if (side) {
    const x = (isBack ? left : left + inner) + side * LANE * (lane + 1.3);
    const bend = 4 * side;
    d = `M${x1} ${y1}v3q0 4 ${bend} 4H${x - bend}q${bend} 0 ${bend} ${bend}V${y2 - 12 - bend}q0 ${bend} ${-bend} ${bend}`;
    d += `H${x2 + bend}q${-bend} 0 ${-bend} 4V${y2}`;
  }
  const kind = isBack ? 'back' : from.divergent ? 'divergent' : '';
  return svg('path', { class: `edge ${kind}`, d: `${d}m-3.5 -5l3.5 5l3.5 -5` });
}

class Graph {
  #nodes = new Map();
  #isLit = () => false;

  constructor(section) {
    this.scroller = section.querySelector('.scroller');
    this.scroller.onscroll = () => this.#render();
    new ResizeObserver(() => this.#render()).observe(this.scroller);
  }

  // `rows` is the listing that the blocks are parts of.
  show(blocks, rows) {
    this.layout = layOut(blocks);
    this.all = this.layout.layers.flat();
    for (const node of this.all) {
      node.rows = rows.slice(node.start, node.end);
      node.size = node.rows.filter((row) => row.text.startsWith(' ')).length;
      node.runs = node.rows.find((row) => row.runs !== undefined)?.runs;
      node.cycles = sum(node.rows, (row) => row.cycles);
    }
    this.topCycles = most(this.all, (node) => node.cycles) || 1;
    this.drawing = svg('svg', { width: this.layout.width, height: this.layout.height });
    this.scroller.replaceChildren(this.drawing);
    this.scroller.parentElement.style.flex = `0 0 clamp(180px, ${this.layout.width + 14}px, 28%)`;
    this.scroller.scrollLeft = (this.layout.width - this.scroller.clientWidth) / 2;
    this.#render();
  }

  nodeAt(event) {
    return this.#nodes.get(event.target.closest('.node'));
  }

  light(isLit) {
    this.#isLit = isLit;
    this.#nodes.forEach((node, it) => it.classList.toggle('lit', isLit(node)));
  }

  revealLit() {
    const { scrollTop, clientHeight } = this.scroller;
    const lit = this.all.filter(this.#isLit);
    const isInView = ({ y }) => y >= scrollTop && y + NODE.height <= scrollTop + clientHeight;
    if (lit.length && !lit.some(isInView)) this.scroller.scrollTop = lit[0].y - clientHeight / 4;
  }

  #render() {
    if (!this.layout) return;
    const { scrollTop, clientHeight } = this.scroller;
    const [first, last] = [
      Math.floor(scrollTop / NODE.layer) - 4,
      Math.ceil((scrollTop + clientHeight) / NODE.layer) + 4,
    ];
    const edges = this.layout.edges.filter((edge) => edge.bottom >= first && edge.top <= last);
    const nodes = this.layout.layers.slice(Math.max(first, 0), last).flat();
    this.#nodes = new Map(nodes.map((node) => [this.#nodeElement(node), node]));
    fill(this.drawing, [...edges.map((edge) => edgeElement(edge, this.layout)), ...this.#nodes.keys()]);
    this.light(this.#isLit);
  }

  #nodeElement({ name, x, y, size, runs, cycles, divergent }) {
    const style = `--share: ${cycles / this.topCycles}`;
    return svg(
      'g',
      { class: divergent ? 'node divergent' : 'node', transform: `translate(${x} ${y})`, style },
      svg('rect', { x: -NODE.width / 2, width: NODE.width, height: NODE.height, rx: 6 }),
      svg('text', { y: 14 }, name.slice(0, 11)),
      svg(
        'text',
        { y: 27 },
        `${compact(size)} op${size === 1 ? '' : 's'}${runs === undefined ? '' : ` ×${compact(runs)}`}`,
      ),
    );
  }
}
