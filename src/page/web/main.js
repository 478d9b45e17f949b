// Connects the controls and the keys, and shows the first kernel.

document.querySelectorAll('main section').forEach(addWidening);
for (const list of lists) follow(list.scroller, (event) => list.rowAt(event), focusOnRow);
follow(
  graph.scroller,
  (event) => graph.nodeAt(event),
  focusOnBlock,
  ({ rows: [first] }) => (shown.isCodeGraph ? openCode(first) : openPass(shown.kernel.graphPass, first)),
);

$('#functions').onchange = (event) => showKernel(Number(event.target.value));
$('#files').onchange = (event) => showFile(Number(event.target.value));
$('#changes').onchange = () => showPass(shown.pass);
$('#graph-ir').onclick = () => showGraph(false);
$('#graph-code').onclick = () => showGraph(true);
$('#find').oninput = ({ target: { value } }) => pin(value ? focusOnText(value) : null);
$('#theme').onclick = () => {
  const { style } = document.documentElement;
  const isDark = style.colorScheme ? style.colorScheme === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches;
  style.colorScheme = isDark ? 'light' : 'dark';
};

document.onkeydown = (event) => {
  const actions = {
    Escape: () => (($('#find').value = ''), $('#find').blur(), pin(null)),
    ...(!event.target.matches('button, select') && { Enter: () => lists.forEach((list) => list.revealNext()) }),
    ...(event.target !== $('#find') && { '[': () => step(-1), ']': () => step(1), '/': () => $('#find').select() }),
  };
  if (!actions[event.key] || event.metaKey || !shown.kernel) return;
  event.preventDefault();
  actions[event.key]();
};

if (page.functions.length) {
  showFunctions();
  showFindings();
  showKernel(page.launched ?? 0);
  $('#findings button')?.click();
} else {
  document.body.replaceChildren(element('h1', '', `There is no kernel in ${page.name}`));
}
