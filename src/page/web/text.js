// Colours for source code, IR and assembly.

// The unit that an instruction keeps busy, by its name. The first match counts.
const UNITS = [
  ['wait', /^s_(wait|nop|delay|clause|barrier|sleep)|^v_nop|^drain/],
  ['branch', /^s_(c?branch|endpgm|setpc|swappc|call)|^(jump|branch|switch|return|end|if_\w+|skip_if_no_lane)$/],
  ['lds', /^ds_/],
  ['memory', /^(s_(buffer_)?load|t?buffer_|global_(?!id|addr)|flat_|scratch_|(load|store|atomic|spill|reload)\b)/],
  ['matrix', /^v_(s?mfma|s?wmma)/],
  ['vector', /^v_/],
  ['scalar', /^s_/],
];

const unitOf = (operation) => UNITS.find(([, pattern]) => pattern.test(operation))?.[0];

// A pattern whose groups are named after classes of the style sheet.
const tokens = (kinds) =>
  new RegExp(
    Object.entries(kinds)
      .map(([kind, pattern]) => `(?<${kind}>${pattern.source})`)
      .join('|'),
    'g',
  );

const STRING = /"(?:[^"\\]|\\.)*"/;
const NUMBER = /-?\b\d[\w.]*/;

const LISTING = tokens({
  comment: /;.*/,
  keyword: new RegExp(`@?${STRING.source}|@[\\w.]+`),
  label: /\bblock\d+\b|\.L\w+/,
  register: /%[\w.]+|\b(?:[sva]|ttmp)(?:\d+\b|\[\d+:\d+\])|\b(?:(?:vcc|exec)(?:_lo|_hi)?|m0|scc|null)\b/,
  type: /(?<=\w: )(?:<[^>]*>|[a-z][\w.]*)/,
  operation: /(?<=^ +| = |:: )[a-z][\w.]*/,
  number: NUMBER,
  word: /[a-z_][\w.]*/,
});

const KEYWORDS = `alias break case const continue def do elif else fn for function global if in kernel let local loop
  return static struct switch template var void while __global __global__ __kernel __device__ __shared__`;

const sourceTokens = (comment) =>
  tokens({
    comment,
    keyword: new RegExp(`\\b(?:${KEYWORDS.split(/\s+/).join('|')})\\b|@[\\w.]+`),
    number: new RegExp(`${STRING.source}|${NUMBER.source}`),
    word: /\w+/,
  });

function tokensFor(path) {
  if (/\.(wir|ll)$|^<stdin>$/.test(path)) return LISTING;
  return sourceTokens(path.endsWith('.py') ? /#.*/ : /\/\/.*|\/\*.*?(?:\*\/|$)|^\s*\*(?: .*|\/|$)/);
}

// Generated source can be one enormous line.
const MAX_COLUMNS = 2000;

// A line in colour. If it is much like its earlier form, `was`, the new words are marked.
function coloured(whole, pattern, was) {
  const text = whole.length > MAX_COLUMNS ? `${whole.slice(0, MAX_COLUMNS)}…` : whole;
  const [line, old, words] = [span('text'), new Set(was?.match(pattern)), [...text.matchAll(pattern)]];
  const isAlike = was && 2 * words.filter(([word]) => old.has(word)).length >= words.length;
  let done = 0;
  for (const { 0: word, index, groups } of words) {
    const kind = Object.keys(groups).find((name) => groups[name] !== undefined);
    const classes = [kind, kind === 'operation' && unitOf(word), isAlike && !old.has(word) && 'new'];
    line.append(text.slice(done, index), span(classes.filter(Boolean).join(' '), word));
    done = index + word.length;
  }
  line.append(text.slice(done));
  return line;
}
