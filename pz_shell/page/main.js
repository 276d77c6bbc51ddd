// What is chosen, the search, and the keys.

const LARGE = 40; // In a graph with more nodes, a jump to one also focuses on it.
const MOST_RESULTS = 1000;
const state = { node: null, column: null, matches: null, results: [], active: 0 };
const graph = new Graph((node) => choose(node));
const details = new Details(jump);
const timeline = new Timeline(jump);

function highlight() {
  const { node, column, matches } = state;
  const start = column ?? node;
  if (!start || (matches && document.activeElement === byId("search"))) return graph.highlight(node, matches, null);
  const sides = ["parents", "children"].map((side) => new Set([...reach(start, side)].map((each) => each.node ?? each)));
  const within = (from, to) => sides.some((side) => side.has(from) && side.has(to));
  graph.highlight(node, new Set([...sides[0], ...sides[1]]), within);
}

function choose(node, column = null) {
  Object.assign(state, { node, column });
  highlight();
  details.show(node, column);
  timeline.highlight(node);
  markResults();
  if (node) graph.reveal(node);
  byId("results").querySelector("[aria-selected=true]")?.scrollIntoView({ block: "nearest" });
  byId("isolate").disabled = !node && !graph.only;
  byId("spoken").textContent = node ? [node.kind, node.label, statusOf(node)].filter(Boolean).join(", ") : "";
  const address = new URLSearchParams([["node", node?.name], ["column", column?.name]].filter(([, name]) => name));
  history.replaceState(null, "", `#${address}`);
}

/** From outside the graph, where the node may be hidden or far away. */
function jump(node, column) {
  if (graph.only ? !graph.only.has(node) : data.nodes.length > LARGE && node !== state.node) isolate(node);
  choose(node, column);
}

function isolate(node) {
  graph.arrange(node && lineageOf(node));
  byId("isolate").setAttribute("aria-pressed", Boolean(node));
  byId("isolate").disabled = !node && !state.node;
  graph.fit();
  highlight();
}

/** How a node matches, if it does. A lower rank comes first. */
function match(node, text) {
  const has = (name) => name?.toLowerCase().includes(text);
  if (has(node.label) || has(node.name)) return { node, rank: node.label.toLowerCase() === text ? 0 : 1 };
  const column = node.columns.find((each) => each.name.toLowerCase() === text) ?? node.columns.find((each) => has(each.name));
  if (column) return { node, column, rank: 2, note: `column ${column.name}` };
  if (has(node.facts.Tags)) return { node, rank: 3, note: `tags ${node.facts.Tags}` };
  return has(node.sql) ? { node, rank: 4, note: "in the SQL" } : [];
}

function search() {
  const text = byId("search").value.trim().toLowerCase();
  const found = data.nodes.flatMap((node) => match(node, text)).sort((a, b) => a.rank - b.rank);
  Object.assign(state, { matches: text ? new Set(found.map((each) => each.node)) : null, active: 0 });
  state.results = found.slice(0, MOST_RESULTS);
  const items = state.results.map(({ node, note }, number) =>
    html(
      "li",
      { id: `result-${number}`, role: "option", title: node.label, click: () => take(number) },
      html("span", { class: `dot cut ${node.kind}` }, node.label),
      mark(statusOf(node)),
      note && html("small", { class: "muted cut" }, note),
    ),
  );
  show(byId("results"), items);
  const cut = found.length > MOST_RESULTS ? `the first ${MOST_RESULTS} of ` : "";
  byId("found").textContent = found.length ? cut + count(found.length, "node") : "nothing matches";
  markResults();
  highlight();
}

function markResults() {
  [...byId("results").children].forEach((item, number) => {
    item.setAttribute("aria-selected", state.results[number].node === state.node);
    item.classList.toggle("active", number === state.active);
  });
  byId("search").setAttribute("aria-activedescendant", state.results.length ? `result-${state.active}` : "");
}

function take(number) {
  state.active = number;
  graph.element.focus({ preventScroll: true });
  jump(state.results[number].node, state.results[number].column);
}

function searchKey({ key }) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[key];
  if (!state.results.length || !(step || key === "Enter")) return false;
  if (!step) take(state.active);
  else state.active = (state.active + step + state.results.length) % state.results.length;
  markResults();
  byId(`result-${state.active}`).scrollIntoView({ block: "nearest" });
  return true;
}

function graphKey({ key, shiftKey }) {
  const way = { ArrowLeft: [80, 0], ArrowRight: [-80, 0], ArrowUp: [0, 80], ArrowDown: [0, -80] }[key];
  if (key === "Enter") byId("details").focus();
  else if (way && shiftKey) graph.pan(...way);
  else if (way) choose(graph.neighbour(state.node, key) ?? state.node);
  return Boolean(way) || key === "Enter";
}

function stepBack() {
  if (byId("search").value) {
    byId("search").value = "";
    search();
  } else if (state.column) choose(state.node);
  else if (document.activeElement !== graph.element) graph.element.focus();
  else if (graph.only) isolate(null);
  else choose(null);
}

const actions = {
  isolate: () => isolate(graph.only ? null : state.node),
  in: () => graph.zoom(1.3),
  out: () => graph.zoom(1 / 1.3),
  fit: () => graph.fit(),
  theme: () => setTheme(document.documentElement.dataset.theme === "dark" ? "light" : "dark"),
};
const shortcuts = new Map(
  Object.entries({ "/": () => byId("search").select(), f: actions.isolate, "+": actions.in, "=": actions.in, "-": actions.out, 0: actions.fit }),
);

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return false;
  const typing = event.target === byId("search");
  const action = event.key === "Escape" ? stepBack : !typing && shortcuts.get(event.key.toLowerCase());
  if (action) action();
  return action || (typing ? searchKey(event) : [graph.element, document.body].includes(event.target) && graphKey(event));
}

function setTheme(theme) {
  document.documentElement.dataset.theme = theme;
  byId("theme").textContent = theme === "dark" ? "Light" : "Dark";
}

function followAddress() {
  const address = new URLSearchParams(location.hash.slice(1));
  const node = nodes.get(address.get("node"));
  if (node) jump(node, node.named.get(address.get("column")));
  else choose(null);
}

const dark = matchMedia("(prefers-color-scheme: dark)");
const followSystem = () => setTheme(dark.matches ? "dark" : "light");
const kinds = Map.groupBy(data.nodes, (node) => node.kind.replace("ephemeral", "pipeline"));
byId("summary").textContent = ["source", "pipeline", "sink"]
  .map((kind) => count(kinds.get(kind)?.length ?? 0, kind))
  .concat(count(owners.size, "check"))
  .join(" · ");
for (const [id, action] of Object.entries(actions)) byId(id).addEventListener("click", action);
dark.addEventListener("change", followSystem);
byId("search").addEventListener("input", search);
addEventListener("keydown", (event) => onKey(event) && event.preventDefault());
addEventListener("hashchange", followAddress);
followSystem();
search();
graph.fit();
followAddress();
