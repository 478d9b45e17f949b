// Fills the parts of the page with a kernel, a file, a pass or a graph.

const [source, pass, code] = ['#source', '#pass', '#code'].map((id) => new List($(id)));
const lists = [source, pass, code];
const graph = new Graph($('#graph'));
const splitters = new Map(['#pass', '#code', '#graph'].map((id) => [id, addSplitter($(id))]));

const shown = { number: null, kernel: null, file: null, pass: null, isCodeGraph: false, charts: [] };

function showFile(file) {
  const rows = shown.kernel.sourceRows(file);
  [shown.file, $('#files').value, $('#files').title] = [file, file, page.files[file].path];
  const column = shown.kernel.hasRun ? 'share of cycles' : 'instructions';
  $('#source small').textContent = page.files[file].text === null ? 'not found' : column;
  source.show(rows, sourceDrawer(shown.kernel, file, rows));
  light();
  // The kernel's own first line, rather than that of a function that it calls.
  const places = shown.kernel.instructions.flatMap((row) => framesOf(row.location).slice(-1));
  const own = new Set(places.filter((it) => it.file === file).map((it) => it.line));
  source.revealLit() || source.reveal((row) => (own.size ? own.has(row.line) : row.count));
}

function showPass(number) {
  const { name, about, blocks, rows: packed } = shown.kernel.passes[number];
  const rows = shown.kernel.passRows(number, $('#changes').checked);
  shown.pass = number;
  $('#passes')
    .querySelectorAll('button')
    .forEach((it, index) => it.setAttribute('aria-pressed', index === number));
  $('#pass h2 span').textContent = `After ${name}`;
  const tally = ([sign, colour]) => {
    const count = packed.filter((row) => SIGNS[CHANGES[row & 7]]?.[0] === sign).length;
    return count ? span(colour, `${sign}${grouped(count)} `) : '';
  };
  const remark = blocks ? 'final IR' : 'no change';
  fill($('#pass small'), packed ? [SIGNS.added, SIGNS.removed, SIGNS.moved].map(tally) : [remark]);
  $('#pass h2').title = about;
  pass.show(rows, passDrawer(rows));
  light();
  pass.revealLit() || pass.reveal((row) => row.change);
  fill($('#status'), [element('b', '', name), span('', about)]);
}

function showPasses({ passes }) {
  const buttons = passes.map(({ name, about, form, rows }, number) => {
    const button = element('button', rows ? '' : 'idle', name);
    [button.title, button.onclick] = [rows ? about : `${about} Here it changed nothing.`, () => showPass(number)];
    // A pass that runs in rounds is listed for those in which it changed something.
    const twins = passes.filter((it) => it.name === name);
    button.hidden = !rows && (twins.some((it) => it.rows) || twins.at(-1) !== passes[number]);
    return form === passes[number - 1]?.form ? button : span('first', span('form', form), button);
  });
  fill($('#passes'), buttons);
}

function showGraph(isCodeGraph) {
  const { kernel } = shown;
  shown.isCodeGraph = isCodeGraph;
  $('#graph-ir').setAttribute('aria-pressed', !isCodeGraph);
  $('#graph-code').setAttribute('aria-pressed', isCodeGraph);
  if (isCodeGraph) graph.show(kernel.code.blocks, kernel.codeRows);
  else graph.show(kernel.passes[kernel.graphPass].blocks, kernel.passRows(kernel.graphPass, false));
}

function showFacts({ resources, instructions }) {
  const {
    wave_size: lanes,
    code_size: bytes,
    scratch_size: scratch,
    has_dynamic_stack: hasDynamicStack,
    vgpr_spills: vgprs,
    sgpr_spills: sgprs,
  } = resources;
  const facts = [
    span('', element('b', '', page.target), lanes ? `, wave${lanes}` : ''),
    counted(instructions.length, 'instructions'),
    counted(bytes, 'bytes'),
    scratch && counted(scratch, 'bytes of scratch'),
    hasDynamicStack && span('', 'a dynamic stack'),
    vgprs && counted(vgprs, 'spills of VGPRs'),
    sgprs && counted(sgprs, 'spills of SGPRs'),
  ];
  fill($('#facts'), facts.filter(Boolean));
}

// After a run through several functions, each has its share of the cycles.
function showFunctions() {
  const total = sum(page.functions, (it) => it.cycles);
  const options = page.functions.map(
    ({ name, cycles }, number) =>
      new Option(cycles && cycles < total ? `${name} · ${percent(cycles / total)} of cycles` : name, number),
  );
  const kernels = page.functions.filter((it) => it.is_kernel).length;
  const group = (label, some) => some.length && Object.assign(element('optgroup', '', ...some), { label });
  const groups = [group('Kernels', options.slice(0, kernels)), group('Functions', options.slice(kernels))];
  fill($('#functions'), groups.filter(Boolean));
  $(options.length > 1 ? '#title' : '#functions').hidden = true;
}

// The run's warnings or its fault, whichever function they are in. One may be in none, after a wild jump.
function showFindings() {
  const buttons = page.findings.map(({ number, address, message }) => {
    const place = number === null || number === page.launched ? '' : ` in ${page.functions[number].name}`;
    const button = element('button', '', `${hex(address)}${place}: ${message}`);
    button.title = message;
    button.onclick = () => {
      if (number !== null && number !== shown.number) showKernel(number);
      const row = shown.kernel.instructions.find((it) => it.address === address);
      if (row) (pin(focusOnRow(row)), openCode(row));
    };
    return button;
  });
  fill($('#findings'), buttons);
  $('#findings').hidden = !buttons.length;
}

function showKernel(number) {
  const kernel = (shown.kernel = new Kernel(number));
  const [files, hasPasses, name] = [kernel.files(), kernel.passes.length > 0, page.functions[number].name];
  [shown.number, pinned] = [number, null];
  [$('#title').textContent, $('#title').title, $('#functions').value] = [name, name, number];
  document.title = `${name} · ${page.name}`;
  $('#source').hidden = !files.length;
  $('#source').classList.toggle('has-run', kernel.hasRun);
  for (const id of ['#pass', '#passes', '#graph-ir', '#graph-code']) $(id).hidden = !hasPasses;
  splitters.get('#pass').hidden = !files.length || !hasPasses;
  splitters.get('#code').hidden = !files.length && !hasPasses;
  showFacts(kernel);
  showPasses(kernel);
  showOccupancy($('#occupancy'), kernel.resources);
  const [registers, cycles] = [showRegisters($('#registers'), kernel), showCycles($('#cycles'), kernel)];
  shown.charts = [registers, cycles].filter(Boolean);
  for (const chart of shown.charts) {
    const open = chart === cycles ? openCode : (row) => openPass(kernel.registerPass, row);
    follow(chart.element, (event) => chart.rowAt(event), focusOnRow, open);
  }
  showGraph(kernel.hasRun || !hasPasses);
  for (const list of lists) list.scroller.scrollTo(0, 0);
  $('#code small').textContent = kernel.hasRun ? 'runs and cycles of each instruction' : '';
  code.show(kernel.codeRows, codeDrawer(kernel));
  fill(
    $('#files'),
    files.map((file) => new Option(fileName(file), file)),
  );
  if (files.length) showFile(files[0]);
  if (hasPasses) showPass(kernel.graphPass);
  describe();
}

// Goes to the nearest pass in a direction that changed something.
function step(by) {
  const { passes } = shown.kernel;
  let number = shown.pass + by;
  while (passes[number] && !passes[number].rows) number += by;
  if (passes[number]) showPass(number);
}
