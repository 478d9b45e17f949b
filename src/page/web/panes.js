// The page's data as rows, and how each of the three listings draws them.

const [headElement, ...functionElements] = document.querySelectorAll('script[type="application/json"]');
const page = JSON.parse(headElement.textContent);

// For each location, its place and then those of the calls that it was inlined at. A call has the lower number.
const frames = [];
for (const [file, line, column, call] of page.locations) {
  frames.push([...(line ? [{ file, line, column }] : []), ...(frames[call] ?? [])]);
}
const framesOf = (location) => frames[location] ?? [];
const fileName = (file) => page.files[file].path.replace(/.*[/\\]/, '');
const linesIn = (file, location) =>
  new Set(
    framesOf(location)
      .filter((it) => it.file === file)
      .map((it) => it.line),
  );

const REGISTER_FILES = { vgprs: 'VGPRs', agprs: 'AGPRs', sgprs: 'SGPRs' };
const CHANGES = ['', 'added', 'removed', 'moved', 'rewritten'];
const SIGNS = { added: ['+', 'plus'], rewritten: ['+', 'plus'], removed: ['−', 'minus'], moved: ['↕', 'vector'] };

// A kernel or other function.
class Kernel {
  constructor(number) {
    Object.assign(this, JSON.parse(functionElements[number].textContent));
    this.hasRun = this.code.has_run;
    const findings = new Map(page.findings.map(({ address, message }) => [address, message]));
    this.codeRows = this.code.rows.map(([line, address, encoding, runs, cycles, lanes]) => {
      const row = { ...this.#line(line), address, encoding, runs, cycles, lanes, finding: findings.get(address) };
      // What the bars show: cycles after a run, and else instructions.
      row.weight = cycles ?? Number(address !== undefined);
      return row;
    });
    this.instructions = this.codeRows.filter((row) => row.address !== undefined);
    this.weight = sum(this.codeRows, (row) => row.weight) || 1;
    this.graphPass = this.passes.findLastIndex((pass) => pass.blocks);
    this.registerPass = this.passes.findIndex((pass) => pass.registers);
  }

  #line(number) {
    return { text: this.texts[number], location: this.locations[number] };
  }

  // The rows of a pass. Without changes they are just the lines of its result.
  passRows(number, withChanges) {
    const pass = this.passes[number];
    const { rows: packed } = this.passes.findLast((it, index) => index <= number && it.rows);
    const rows = packed.map((row) => ({ ...this.#line(row >> 3), change: CHANGES[row & 7] }));
    const result = rows.filter((row) => row.change !== 'removed');
    result.forEach((row, index) => (row.index = index));
    // A move, spill or wait counts as the instruction that it comes before, as in the line table.
    for (let index = result.length - 2; index >= 0 && pass.form !== 'IR'; index--) {
      if (result[index].text.startsWith(' ')) result[index].location ??= result[index + 1].location;
    }
    for (const [index, vgprs, agprs, sgprs, spill] of pass.registers ?? []) {
      Object.assign(result[index], { vgprs, agprs, sgprs, spill });
    }
    for (const block of pass.blocks ?? []) if (block?.divergent) result[block.end - 1].divergent = true;
    return withChanges && pass.rows ? rows : result.map((row) => ({ ...row, change: '' }));
  }

  // The files that the code comes from. First is the one with most of it, counting inlined code at its outermost call.
  files() {
    const weights = new Map();
    for (const location of new Set(this.locations)) for (const { file } of framesOf(location)) weights.set(file, 0);
    for (const { location } of this.instructions) {
      const file = framesOf(location).at(-1)?.file;
      if (file !== undefined) weights.set(file, weights.get(file) + 1);
    }
    return [...weights.keys()].sort((a, b) => weights.get(b) - weights.get(a));
  }

  // Of a file that is not at hand, only the lines with code.
  sourceRows(file) {
    const texts = page.files[file].text?.replace(/\r?\n$/, '').split(/\r\n|\r|\n/) ?? [];
    const rows = new Map(texts.map((text, index) => [index + 1, { text, line: index + 1, count: 0, weight: 0 }]));
    for (const { location, weight } of this.instructions) {
      for (const line of linesIn(file, location)) {
        if (!rows.has(line)) rows.set(line, { text: '…', line, count: 0, weight: 0 });
        rows.get(line).count += 1;
        rows.get(line).weight += weight;
      }
    }
    return [...rows.values()].sort((a, b) => a.line - b.line);
  }
}

// A column of the gutter, with a bar behind it if it has a share.
function cell(width, text, share, className = '') {
  const made = span(share === undefined ? className : 'share', text);
  made.style.setProperty('--width', width);
  if (share !== undefined) made.style.setProperty('--share', share);
  return made;
}

const rowElement = (className, cells, ...rest) => element('div', `row ${className}`, span('gutter', ...cells), ...rest);

function sourceDrawer(kernel, file, rows) {
  const [pattern, top] = [tokensFor(page.files[file].path), most(rows, (row) => row.weight) || 1];
  const digits = String(rows.at(-1)?.line).length;
  return ({ text, line, weight }) => {
    const amount = !weight ? '' : kernel.hasRun ? percent(weight / kernel.weight) : compact(weight);
    return rowElement('', [cell(4, amount, weight / top), cell(digits, line)], coloured(text, pattern));
  };
}

function passDrawer(rows) {
  const top = most(rows, (row) => row.vgprs + row.agprs || 0);
  return ({ text, change, vgprs, agprs, spill, divergent }, index) => {
    const [sign, colour] = SIGNS[change] ?? [''];
    const cells = [cell(1, sign, undefined, colour)];
    if (top) cells.unshift(cell(3, vgprs + agprs || '', (vgprs + agprs || 0) / top));
    const badge = divergent ? 'divergent' : spill;
    const badges = badge ? [span(`badge ${badge.split(' ')[0]}`, badge)] : [];
    const was = change === 'rewritten' ? rows[index - 1].text : undefined;
    return rowElement(change, cells, coloured(text, LISTING, was), ...badges);
  };
}

function codeDrawer(kernel) {
  const top = most(kernel.codeRows, (row) => row.cycles) || 1;
  const digits = kernel.instructions.at(-1)?.address.toString(16).length;
  return ({ text, address, runs, cycles, finding }) => {
    const cells = kernel.hasRun
      ? [cell(4, runs ? compact(runs) : ''), cell(4, cycles ? compact(cycles) : '', (cycles ?? 0) / top)]
      : [cell(digits, address?.toString(16) ?? '')];
    return rowElement(finding ? 'faulty' : runs === 0 ? 'cold' : '', cells, coloured(text, LISTING));
  };
}
