// The three panels at the bottom: registers, occupancy and cycles.

const MAX_BUCKETS = 300;

// A chart along a listing. Each bucket is a run of its rows, and stands for the one with the highest `rank`.
class Chart {
  constructor(rows, rank) {
    const size = Math.ceil(rows.length / MAX_BUCKETS);
    const bucket = (_, index) => rows.slice(index * size, (index + 1) * size);
    [this.buckets, this.rank] = [Array.from({ length: Math.ceil(rows.length / size) || 0 }, bucket), rank];
    this.marks = svg('path', { class: 'marks' });
    this.element = stretched('chart', this.buckets.length, 110, this.marks);
  }

  // Heights are shares of the chart's.
  addSteps(className, heightOf) {
    const steps = this.buckets.map((bucket) => `V${100 - 98 * heightOf(bucket)}h1`);
    this.element.append(svg('path', { class: className, d: `M0 100${steps.join('')}V100` }));
  }

  addBars(className, extentOf) {
    this.element.append(svg('path', { class: `${className} solid`, d: this.#bars(extentOf) }));
  }

  // The marks are below the axis, so as not to look like data.
  light(isLit) {
    this.marks.setAttribute(
      'd',
      this.#bars((bucket) => (bucket.some(isLit) ? [-0.1, -0.03] : [0, 0])),
    );
  }

  rowAt(event) {
    const { left, width } = this.element.getBoundingClientRect();
    const bucket = this.buckets[Math.floor(((event.clientX - left) / width) * this.buckets.length)];
    return bucket?.reduce((best, row) => (this.rank(row) > this.rank(best) ? row : best));
  }

  #bars(extentOf) {
    const bar = ([from, to], x) =>
      to > from ? `M${x} ${100 - 100 * from}V${100 - 100 * to}h1V${100 - 100 * from}z` : '';
    return this.buckets.map(extentOf).map(bar).join('');
  }
}

const heading = (title, ...remark) => element('h2', '', title, element('small', '', ...remark));
const key = (className, text) => span(`key ${className}`, text);

function showRegisters(section, kernel) {
  section.hidden = kernel.registerPass < 0;
  if (section.hidden) return null;
  const rows = kernel.passRows(kernel.registerPass, false).filter((row) => row.vgprs !== undefined);
  const chart = new Chart(rows, (row) => row.vgprs + row.agprs + (row.spill ? 1000 : 0));
  const peaks = Object.keys(REGISTER_FILES)
    .map((file) => [file, most(rows, (row) => row[file])])
    .filter((it) => it[1]);
  const [top, keys] = [most(peaks, (peak) => peak[1]), []];
  for (const [file, peak] of peaks) {
    chart.addSteps(file, (bucket) => most(bucket, (row) => row[file]) / top);
    keys.push(key(file, counted(peak, REGISTER_FILES[file]).textContent));
  }
  for (const [kind, extent] of Object.entries({ spill: [0.1, 0.19], reload: [0, 0.09] })) {
    const isOfKind = (row) => row.spill?.startsWith(kind);
    const count = rows.filter(isOfKind).length;
    chart.addBars(kind, (bucket) => (bucket.some(isOfKind) ? extent : [0, 0]));
    if (count) keys.push(key(kind, counted(count, `${kind}s`).textContent));
  }
  const remark = `along the code, and their peaks${rows.some((row) => row.spill) ? '' : '; no spills'}`;
  section.replaceChildren(heading('Live registers', remark), chart.element, element('p', 'legend', ...keys));
  return chart;
}

function showOccupancy(section, { limits, occupancy, max_occupancy: full, group_size: groupSize }) {
  section.hidden = !limits;
  if (section.hidden) return;
  const tightest = limits.filter(({ waves }) => waves === occupancy && waves < full);
  const cells = limits.flatMap((limit) => {
    const slots = Array.from({ length: full }, (_, wave) => element('i', wave < limit.waves ? 'on' : ''));
    const bar = span(tightest.includes(limit) ? 'waves tightest' : 'waves', ...slots);
    return [counted(limit.used, limit.name), bar, span('', limit.waves)];
  });
  section.title = `For work-groups of ${grouped(groupSize)}`;
  const advice = tightest.map(({ name, enough }) => `${grouped(enough)} ${name}`).join(' and ');
  const note = advice ? `More waves fit with at most ${advice}.` : 'Nothing limits it.';
  section.replaceChildren(
    heading('Occupancy', element('b', '', occupancy), ` of ${full} waves a SIMD`),
    element('div', 'limits', ...cells),
    element('p', 'note', note),
  );
}

// Where the cycles went, by unit. Without a run, where each unit's instructions are.
function showCycles(section, kernel) {
  const rows = kernel.instructions;
  for (const row of rows) row.unit = unitOf(row.text.trimStart()) ?? 'scalar';
  const chart = new Chart(rows, (row) => row.weight);
  const top = most(chart.buckets, (bucket) => sum(bucket, (row) => row.weight)) || 1;
  const weightOf = (some, unit) => sum(some, (row) => (row.unit === unit ? row.weight : 0));
  const totals = UNITS.map(([unit]) => [unit, weightOf(rows, unit)])
    .filter((it) => it[1])
    .sort((a, b) => b[1] - a[1]);
  const stacked = chart.buckets.map(() => 0);
  for (const [unit] of totals) {
    chart.addBars(unit, (bucket, x) => [stacked[x], (stacked[x] += weightOf(bucket, unit) / top)]);
  }
  const named = totals.filter(([, weight]) => weight >= kernel.weight / 100);
  const keys = named.map(([unit, weight]) =>
    key(unit, `${unit.replace('lds', 'LDS')} ${percent(weight / kernel.weight)}`),
  );
  const title = kernel.hasRun
    ? heading('Cycles', counted(kernel.weight, "in the emulator's model, over all waves"))
    : heading('Instructions', 'for cycles, use run --html');
  section.replaceChildren(title, chart.element, element('p', 'legend', ...keys));
  return chart;
}
