// What is lit, and what the status line says of it.
//
// A focus gives each row a level: 0, 1 for a counterpart, or 2 for a row of the very same location. A row of the
// source has a `line`, and any other a `location`. `file` is the one that the source pane shows.

const NO_FOCUS = { levelOf: () => 0 };

// Lights the code of some lines of a file.
function focusOnLines(file, lines, exact) {
  const isLit = frames.map((places) => places.some((it) => it.file === file && lines.has(it.line)));
  return (location) => (location === exact ? 2 : Number(isLit[location] ?? false));
}

function focusOnSource(row, ownFile) {
  const levelAt = focusOnLines(ownFile, new Set([row.line]), NaN);
  const levelOf = (it, file) => (it.line ? 2 * (it.line === row.line && file === ownFile) : levelAt(it.location));
  return { row, levelOf };
}

function focusOnCode(row, shownFile) {
  const places = framesOf(row.location);
  const place = places.find((it) => it.file === shownFile) ?? places[0];
  if (!place) return { row, levelOf: (it) => 2 * (it === row) };
  const levelAt = focusOnLines(place.file, new Set([place.line]), row.location);
  const levelOf = (it, file) =>
    it.line ? 2 * places.some((at) => at.file === file && at.line === it.line) : levelAt(it.location);
  return { row, file: place.file, levelOf };
}

function focusOnBlock(node) {
  const locations = new Set(node.rows.map((row) => row.location).filter((location) => location !== null));
  const lines = new Set([...locations].flatMap(framesOf).map(({ file, line }) => `${file}:${line}`));
  return {
    node,
    levelOf: (it, file) => Number(it.line ? lines.has(`${file}:${it.line}`) : locations.has(it.location)),
  };
}

function focusOnText(text) {
  const wanted = text.toLowerCase();
  return { levelOf: (it) => Number(it.text.toLowerCase().includes(wanted)) };
}

const cycleShare = (cycles, kernel) => span('', counted(cycles, 'cycles'), ` (${percent(cycles / kernel.weight)})`);

function describeRow(row, kernel, file) {
  if (row.line) {
    const cycles = kernel.hasRun && cycleShare(row.weight, kernel);
    return [element('b', '', `${fileName(file)}:${row.line}`), counted(row.count, 'instructions'), cycles];
  }
  const places = framesOf(row.location).map(
    (it) => `${fileName(it.file)}:${it.line}${it.column ? `:${it.column}` : ''}`,
  );
  const parts = [
    places.length && span('', element('b', '', places[0]), ...places.slice(1).map((it) => `, inlined at ${it}`)),
  ];
  if (row.encoding) parts.push(span('', `at ${hex(row.address)}: `, element('b', '', row.encoding)));
  if (row.runs !== undefined) parts.push(counted(row.runs, 'runs'), cycleShare(row.cycles, kernel));
  if (row.runs) parts.push(counted(Math.round((10 * row.lanes) / row.runs) / 10, 'lanes active on average'));
  for (const [file, noun] of Object.entries(REGISTER_FILES))
    parts.push(row[file] && counted(row[file], `${noun} live`));
  return [...parts, row.spill && span('', row.spill), row.finding && span('minus', row.finding)];
}

function describeBlock({ name, size, runs, cycles, divergent }, kernel) {
  const counts = runs === undefined ? [] : [counted(runs, 'runs'), cycleShare(cycles, kernel)];
  const branch = divergent && span('divergent', 'its branch may split the lanes of a wave');
  return [element('b', '', name), counted(size, 'instructions'), ...counts, branch];
}
